// A GPU's work on new tensors.
#pragma once

#include "runtime/cuda/gpu_queue.hpp"
#include "runtime/device_tensors.hpp"

namespace dsl::detail {

class GpuTensors final : public DeviceTensors {
 public:
  explicit GpuTensors(const GpuQueue& queue) : queue_(queue) {}

  // gpu_tensors.cpp
  void fill(void* data, DType dtype, const Elements& elements) const override;

  // triplets.cpp
  SparseArrays from_triplets(const Shape& shape, DType dtype,
                             const Triplets& triplets) const override;

  // nonzeros.cpp
  SparseArrays nonzeros(const BoundOperand& matrix) const override;

  // largest.cpp
  SparseArrays largest(const BoundOperand& matrix, Index count) const override;
  SparseArrays from_top_lists(const Shape& shape, DType dtype,
                              const BoundOperand& lists) const override;
  void argmax_of_rows(const BoundOperand& matrix, std::span<Index> columns) const override;

 private:
  const GpuQueue& queue_;
};

}  // namespace dsl::detail
