#include "runtime/cuda/fixed_kernels.hpp"

#include "runtime/cuda/cuda_backend.hpp"
#include "runtime/cuda/driver/gpu_kernel.hpp"

namespace dsl::detail {

void FixedKernels::launch(const GpuQueue& queue, const char* name, Index blocks,
                          void* arguments) const {
  const int ordinal = queue.context.ordinal();
  const auto* const kernel = static_cast<const Kernel*>(
      modules_.on(ordinal, [&] { return cuda_backend(ordinal).load({&source_, 1}).front(); }));
  static_cast<const GpuKernel*>(kernel)->entry(name, queue.stream).launch(blocks, arguments);
}

}  // namespace dsl::detail
