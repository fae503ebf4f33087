#include "runtime/cuda/tensors/tensor_work.hpp"

#include "graph/sizes/layouts.hpp"

namespace dsl::detail {

prelude::GpuValues gpu_values(void* data, DType dtype) {
  switch (dtype) {
    case DType::f32: return {data, prelude::StoredAs::f32};
    case DType::f64: return {data, prelude::StoredAs::f64};
    case DType::bf16: return {data, prelude::StoredAs::bf16};
    case DType::f16: return {data, prelude::StoredAs::f16};
    case DType::i32: break;
  }
  refuse_element_type(dtype);
}

prelude::GpuMatrix gpu_matrix(const IndexWork& work, const BoundOperand& matrix) {
  const Index cols = matrix.shape.cols;
  const prelude::GpuValues values = gpu_values(matrix.data, matrix.dtype);
  if (matrix.pattern != nullptr)
    return {work(*matrix.pattern), cols, values, 1, 0, matrix.layout.row};
  if (is_row_major(matrix.shape, matrix.layout)) return {{}, cols, values, 1, 0, 1};
  return {{}, cols, values, 0, matrix.layout.row, matrix.layout.col};
}

NewSparseMatrix::NewSparseMatrix(const GpuQueue& queue, const Shape& shape, DType dtype,
                                 const std::function<void(GpuPatternBuilder&)>& count)
    : dtype_(dtype) {
  const auto build = [&](bool wide) {
    builder_ = std::make_unique<GpuPatternBuilder>(
        queue, PatternRequest{shape.rows, shape.cols, wide, MemoryLimit(), &queue, size_of(dtype)});
    count(*builder_);
  };
  try {
    build(needs_wide_indices(shape.cols, 0));
  } catch (const IndicesTooNarrow&) {
    build(true);
  }
  values_ = queue.allocate(builder_->entries() * size_of(dtype), Contents::any);
}

SparseArrays NewSparseMatrix::finished(const std::optional<LineLengths>& columns) const {
  const GpuPatternBuilder& built = *builder_;
  return {std::make_shared<const Pattern>(
              built.request.rows, built.request.cols, built.offsets, built.columns,
              PatternMeasures{built.entries(), built.row_lengths(), columns}),
          values_};
}

}  // namespace dsl::detail
