#include "runtime/cuda/tensors/gpu_tensors.hpp"

#include "runtime/cuda/tensors/tensor_work.hpp"

namespace dsl::detail {

const DeviceTensors* GpuQueue::tensors() const {
  const auto& of_each_gpu = never_destroyed([] { return DeviceCopies(); });
  return static_cast<const GpuTensors*>(
      of_each_gpu.on(context.ordinal(), [&] { return std::make_shared<GpuTensors>(*this); }));
}

void GpuTensors::fill(void* data, DType dtype, const Elements& elements) const {
  using FactoryKernels =
      ItemKernelsIn<TensorPrelude<prelude_text::factory_elements, prelude_text::gpu_factories>,
                    prelude::FillValues>;
  const auto& [count, stride, filling, constant, key] = elements;
  FactoryKernels::for_each(
      queue_, count, prelude::FillValues{gpu_values(data, dtype), stride, filling, constant, key});
}

}  // namespace dsl::detail
