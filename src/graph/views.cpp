#include "graph/views.hpp"

#include <cstdint>

namespace dsl::detail {
namespace {

/// `base + count * stride`. It wraps, because a generator's positions may pass 2^63.
Index advance(Index base, Index count, Index stride) {
  using Unsigned = std::uint64_t;
  return static_cast<Index>(Unsigned(base) + Unsigned(count) * Unsigned(stride));
}

}  // namespace

Layout row_major(const Shape& shape) {
  return {0, advance(0, shape.rows, shape.cols), shape.cols, 1};
}

Layout view_layout(const Operation& view, const Shape& shape, const Layout& layout) {
  const auto& [offset, batch, row, col] = layout;
  const Index first = view.arguments[0], second = view.arguments[1];
  switch (view.op) {
    case Op::transpose: return {offset, batch, col, row};
    case Op::block: return {advance(advance(offset, first, row), second, col), batch, row, col};
    case Op::slice: return {advance(offset, first, batch), batch, row, col};
    case Op::diagonal: return {offset, batch, advance(row, 1, col), 1};
    case Op::unflatten: return {offset, row, advance(0, second, col), col};
    case Op::split_cols: return {offset, advance(0, shape.cols / first, col), row, col};
    default: return layout;
  }
}

Index generator_position(const Layout& layout, Index k, Index i, Index j) {
  return advance(advance(advance(layout.offset, k, layout.batch), i, layout.row), j, layout.col);
}

Layout broadcasting(const Shape& shape, Layout layout) {
  if (shape.batch == 1) layout.batch = 0;
  if (shape.rows == 1) layout.row = 0;
  if (shape.cols == 1) layout.col = 0;
  return layout;
}

bool suits_blas(const Shape& shape, const Layout& layout) {
  return leading_of_rows(shape, layout) || leading_of_columns(shape, layout);
}

}  // namespace dsl::detail
