// NVIDIA GPUs as backends. This header needs no toolkit.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/backend.hpp"

namespace dsl::detail {

/// Throws a `DeviceError` that says why, if the GPU cannot be used.
const Backend& cuda_backend(int ordinal);

/// Waits for all streams of each GPU that anything in this process has opened. It opens no other.
void wait_for_gpus_in_use();

/// Frees the pooled blocks of every GPU that has been used.
void release_gpu_pools();

/// The compute capabilities, such as 90, that NVRTC compiles for. It needs no GPU.
std::vector<int> compilable_architectures();

/// Compiles each source that is not empty, which needs no GPU either.
std::vector<KernelResources> gpu_resources(std::span<const KernelSource> sources, int architecture);

}  // namespace dsl::detail
