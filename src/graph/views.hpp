// Operations that only change a layout. Tensors' parts and the planner's operands share these.
#pragma once

#include "dsl/detail/operation.hpp"

namespace dsl::detail {

Layout row_major(const Shape& shape);

/// The layout of a view of something that has `shape` and `layout`.
Layout view_layout(const Operation& view, const Shape& shape, const Layout& layout);

/// The same layout with stride 0 wherever the extent is 1, so that it broadcasts.
Layout broadcasting(const Shape& shape, Layout layout);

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
