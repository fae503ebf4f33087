// What the makers of a GPU's tensors share.
#pragma once

#include <optional>

#include "codegen/prelude_text.hpp"
#include "runtime/cuda/fixed_kernels.hpp"
#include "runtime/cuda/patterns/gpu_pattern_builder.hpp"
#include "runtime/device_tensors.hpp"

namespace dsl::detail {

/// A module of kernels from prelude/tensors, which the `Texts` define.
template <const std::string_view&... Texts>
using TensorPrelude =
    PreludeFiles<prelude_text::array_kernels, prelude_text::tensor_abi, prelude_text::math,
                 prelude_text::narrow, prelude_text::combiners, prelude_text::gpu_group,
                 prelude_text::gpu_team, prelude_text::gpu_values, Texts...>;

prelude::GpuValues gpu_values(void* data, DType dtype);
prelude::GpuMatrix gpu_matrix(const IndexWork& work, const BoundOperand& matrix);

/// A sparse matrix whose pattern is counted and whose arrays are allocated, for a kernel to fill.
class NewSparseMatrix {
 public:
  /// `count(builder)` counts the rows and allocates their entries. It is called again if those need
  /// wider indices.
  NewSparseMatrix(const GpuQueue& queue, const Shape& shape, DType dtype,
                  const std::function<void(GpuPatternBuilder&)>& count);

  const GpuPatternBuilder& builder() const { return *builder_; }
  prelude::GpuCsr csr() const { return builder_->csr(); }
  prelude::GpuValues values() const { return gpu_values(values_.get(), dtype_); }
  SparseArrays finished(const std::optional<LineLengths>& columns = {}) const;

 private:
  std::unique_ptr<GpuPatternBuilder> builder_;
  DType dtype_;
  std::shared_ptr<void> values_;
};

}  // namespace dsl::detail
