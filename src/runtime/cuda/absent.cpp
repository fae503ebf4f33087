// What stands for the CUDA backend in a build with no toolkit.
#include "dsl/errors.hpp"
#include "dsl/runtime.hpp"
#include "runtime/cuda/cuda_backend.hpp"
#include "runtime/cuda/links/gpu_links.hpp"

namespace dsl::detail {
namespace {

[[noreturn]] void refuse_cuda() {
  throw DeviceError(
      "this build of SparseFuse has no CUDA backend: build it with the CUDA 13 toolkit installed");
}

}  // namespace

const Backend& cuda_backend(int /*ordinal*/) { refuse_cuda(); }

void wait_for_gpus_in_use() {}

void release_gpu_pools() {}

std::vector<int> compilable_architectures() { refuse_cuda(); }

std::vector<KernelResources> gpu_resources(std::span<const KernelSource> /*sources*/,
                                           int /*architecture*/) {
  refuse_cuda();
}

std::array<Index, 2> card_identity(const Queue& /*queue*/) { refuse_cuda(); }

std::unique_ptr<PinnedMirror> new_pinned_mirror(const Queue& /*queue*/,
                                                std::span<const PinnedMirror::Range> /*ranges*/) {
  refuse_cuda();
}

std::shared_ptr<NcclLink> new_nccl_link(const Queue& /*queue*/) { refuse_cuda(); }

}  // namespace dsl::detail

bool dsl::cuda_available() { return false; }

void dsl::synchronize() {}
