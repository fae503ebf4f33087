// Operations that only change a layout. Tensors' parts and the planner's operands share these.
#pragma once

#include <optional>

#include "dsl/detail/operation.hpp"

namespace dsl::detail {

Layout row_major(const Shape& shape);

/// The layout of a view of something that has `shape` and `layout`.
Layout view_layout(const Operation& view, const Shape& shape, const Layout& layout);

/// The same layout with stride 0 wherever the extent is 1, so that it broadcasts.
Layout broadcasting(const Shape& shape, Layout layout);

/// The leading dimension, if these are the strides of a column-major matrix, as BLAS means it.
constexpr std::optional<Index> leading_of_columns(Index rows, Index cols, Index row_stride,
                                                  Index col_stride) {
  if ((rows != 1 && row_stride != 1) || (cols != 1 && col_stride < rows)) return std::nullopt;
  return cols == 1 ? rows : col_stride;
}

inline std::optional<Index> leading_of_columns(const Shape& shape, const Layout& layout) {
  return leading_of_columns(shape.rows, shape.cols, layout.row, layout.col);
}

inline std::optional<Index> leading_of_rows(const Shape& shape, const Layout& layout) {
  return leading_of_columns(shape.cols, shape.rows, layout.col, layout.row);
}

/// Whether rows or columns are contiguous and do not overlap, as BLAS needs.
bool suits_blas(const Shape& shape, const Layout& layout);

/// `layout.at(k, i, j)` for a generator, whose positions may wrap around.
Index generator_position(const Layout& layout, Index k, Index i, Index j);

/// Generators keep a layout in their arguments.
inline Layout layout_argument(const Operation& operation) {
  const auto& [offset, batch, row, col] = operation.arguments;
  return {offset, batch, row, col};
}

inline Operation with_layout(Op op, const Layout& layout) {
  return {op, Function::copy, {layout.offset, layout.batch, layout.row, layout.col}};
}

}  // namespace dsl::detail
