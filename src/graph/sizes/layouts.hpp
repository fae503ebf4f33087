// Arithmetic on layouts, of numbers or of symbols.
#pragma once

#include <optional>

#include "graph/sizes/extent.hpp"

namespace dsl::detail {

/// `base + count * stride`. It wraps, because a generator's positions may pass 2^63.
inline Index advance(Index base, Index count, Index stride) {
  using Unsigned = std::uint64_t;
  return static_cast<Index>(Unsigned(base) + Unsigned(count) * Unsigned(stride));
}

/// `layout.at(k, i, j)` for a generator, whose positions may wrap around.
inline Index generator_position(const Layout& layout, Index k, Index i, Index j) {
  return advance(advance(advance(layout.offset, k, layout.batch), i, layout.row), j, layout.col);
}

template <class Number = Index>
BasicLayout<Number> row_major(const BasicShape<Number>& shape) {
  return {0, Extent(shape.rows) * shape.cols, shape.cols, 1};
}

/// The same layout with stride 0 wherever the extent is 1, so that it broadcasts.
template <class Number>
BasicLayout<Number> broadcasting(const BasicShape<Number>& shape, BasicLayout<Number> layout) {
  if (shape.batch == 1) layout.batch = 0;
  if (shape.rows == 1) layout.row = 0;
  if (shape.cols == 1) layout.col = 0;
  return layout;
}

/// Whether the elements follow each other in row-major order.
template <class Number>
bool is_row_major(const BasicShape<Number>& shape, BasicLayout<Number> layout) {
  layout.offset = 0;
  return broadcasting(shape, layout) == broadcasting(shape, row_major(shape));
}

/// The leading dimension, if these are the strides of a column-major matrix, as BLAS means it.
template <class Number = Index>
constexpr std::optional<Number> leading_of_columns(std::type_identity_t<Number> rows,
                                                   std::type_identity_t<Number> cols,
                                                   Number row_stride, Number col_stride) {
  if ((rows != 1 && row_stride != 1) || (cols != 1 && col_stride < rows)) return std::nullopt;
  return cols == 1 ? rows : col_stride;
}

template <class Number>
std::optional<Number> leading_of_columns(const BasicShape<Number>& shape,
                                         const BasicLayout<Number>& layout) {
  return leading_of_columns(shape.rows, shape.cols, layout.row, layout.col);
}

template <class Number>
std::optional<Number> leading_of_rows(const BasicShape<Number>& shape,
                                      const BasicLayout<Number>& layout) {
  return leading_of_columns(shape.cols, shape.rows, layout.col, layout.row);
}

/// Whether rows or columns are contiguous and do not overlap, as BLAS needs.
template <class Number>
bool suits_blas(const BasicShape<Number>& shape, const BasicLayout<Number>& layout) {
  return leading_of_rows(shape, layout) || leading_of_columns(shape, layout);
}

}  // namespace dsl::detail
