// Binding each kind of step to a GPU.
#pragma once

#include "codegen/prelude/gpu_abi.hpp"
#include "runtime/backend.hpp"
#include "runtime/cuda/driver/gpu_kernel.hpp"
#include "runtime/cuda/gpu_queue.hpp"
#include "runtime/cuda/patterns/gpu_indices.hpp"

namespace dsl::detail {

std::unique_ptr<BoundStep> bind_gpu_sweep(const GpuQueue& queue, const StepContext& context);
std::unique_ptr<BoundStep> bind_gpu_batch_kernel(const GpuQueue& queue, const StepContext& context);
std::unique_ptr<BoundStep> bind_gpu_decomposition(const GpuQueue& queue,
                                                  const StepContext& context);
std::unique_ptr<BoundStep> bind_gpu_tiles(const GpuQueue& queue, const StepContext& context);
std::unique_ptr<BoundStep> bind_gpu_built_in(const GpuQueue& queue, const StepContext& context);
std::unique_ptr<BoundStep> bind_gpu_product(const GpuQueue& queue, const StepContext& context);
std::unique_ptr<BoundStep> bind_cusparse(const GpuQueue& queue, const StepContext& context);
std::unique_ptr<BoundStep> bind_cublas(const GpuQueue& queue, const StepContext& context);
std::unique_ptr<BoundStep> bind_gpu_factorization(const GpuQueue& queue,
                                                  const StepContext& context);

/// An entry point of the step's kernel, which launches on the queue.
inline GpuEntry entry_of(const GpuQueue& queue, const StepContext& context, const char* name) {
  return static_cast<const GpuKernel&>(*context.kernel).entry(name, queue.stream);
}

/// Of an operand that is `on_host`.
inline double number_in(const BoundOperand& operand) {
  return with_storage_type(operand.dtype, [&]<class T>(T) -> double { return *operand.as<T>(); });
}

/// An operand as kernels take it.
inline prelude::GpuOperand kernel_operand(const GpuQueue& queue, const BoundOperand& operand) {
  const auto& [offset, batch, row, col] = operand.layout;
  const void* map = operand.index_map == nullptr ? nullptr : copy_of(queue, *operand.index_map);
  prelude::GpuOperand result{{operand.data}, map, batch, row, col};
  if (operand.data == nullptr) result.offset = offset;
  if (operand.on_host) result.number = number_in(operand);
  return result;
}

/// The same, with its shape and pattern.
inline prelude::BuiltInOperand built_in_operand(const GpuQueue& queue,
                                                const BoundOperand& operand) {
  const auto& [batch, rows, cols] = operand.shape;
  prelude::BuiltInOperand result{kernel_operand(queue, operand),
                                 nullptr,
                                 nullptr,
                                 batch,
                                 rows,
                                 cols,
                                 0,
                                 false,
                                 operand.on_host};
  if (const Pattern* pattern = operand.pattern) {
    result.offsets = offsets_of(queue, *pattern);
    result.columns = columns_of(queue, *pattern);
    result.entries = pattern->entries();
    result.wide = pattern->wide();
  }
  return result;
}

}  // namespace dsl::detail
