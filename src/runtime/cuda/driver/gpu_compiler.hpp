// CUDA source to machine code, from the disk cache or from NVRTC. It needs no GPU.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/kernel_source.hpp"

namespace dsl::detail {

struct GpuBinary {
  std::string log;
  std::string image;  ///< a cubin, or PTX for a GPU that is newer than NVRTC

  KernelResources resources() const;
};

/// Throws `CompileError` for a source that is refused, and `DeviceError` for anything else.
std::vector<GpuBinary> compile_for_gpu(std::span<const std::string_view> sources, int architecture);

}  // namespace dsl::detail
