#include "runtime/cuda/fixed_kernels.hpp"

#include "runtime/cuda/cuda_backend.hpp"

namespace dsl::detail {

GpuEntry FixedKernels::entry(const GpuQueue& queue, const char* name) const {
  const int ordinal = queue.context.ordinal();
  const auto* const kernel = static_cast<const Kernel*>(
      modules_.on(ordinal, [&] { return cuda_backend(ordinal).load({&source_, 1}).front(); }));
  return static_cast<const GpuKernel*>(kernel)->entry(name, queue.stream);
}

}  // namespace dsl::detail
