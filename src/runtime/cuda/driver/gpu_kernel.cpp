#include "runtime/cuda/driver/gpu_kernel.hpp"

#include <fmt/format.h>

#include <limits>

#include "codegen/prelude/gpu_abi.hpp"
#include "dsl/errors.hpp"

namespace dsl::detail {

void GpuEntry::launch(Index blocks, void* arguments) const {
  if (blocks == 0) return;
  if (blocks > std::numeric_limits<int>::max()) {
    throw DeviceError(fmt::format("cuLaunchKernel cannot take {} blocks", blocks));
  }
  stream_->submit([&](CUstream stream) {
    stream_->context.driver.cuLaunchKernel(function_, static_cast<unsigned>(blocks), 1, 1,
                                           prelude::threads_per_block, 1, 1, 0, stream, &arguments,
                                           nullptr);
  });
}

GpuKernel::GpuKernel(const GpuContext& context, const std::string& image) : context_(context) {
  context.within([&] {
    CUmodule loaded = nullptr;
    context.driver.cuModuleLoadData(&loaded, image.c_str());
    module_ = {
        loaded, [&context](CUmodule module) {
          context.release_after_work([&context, module] { context.driver.cuModuleUnload(module); });
        }};
  });
}

GpuEntry GpuKernel::entry(const char* name, const GpuStream& stream) const {
  CUfunction function = nullptr;
  context_.within([&] { context_.driver.cuModuleGetFunction(&function, module_.get(), name); });
  return {stream, function};
}

}  // namespace dsl::detail
