// One matrix of an operand, as a column-major library sees it. The planner has checked that its
// strides suit one, and that its sizes fit an `int`.
#pragma once

#include <algorithm>
#include <type_traits>

#include "graph/sizes/layouts.hpp"
#include "runtime/backend.hpp"

namespace dsl::detail {

template <class T, class ForFloat, class ForDouble>
const auto& routine_for(const ForFloat& for_float, const ForDouble& for_double) {
  if constexpr (std::is_same_v<T, float>) {
    return for_float;
  } else {
    return for_double;
  }
}

template <class T>
struct BlasMatrix {
  T* data;
  int rows, cols, row_stride, col_stride;

  static BlasMatrix of(const BoundOperand& operand, Index batch) {
    return {operand.as<T>() + batch * operand.layout.batch, static_cast<int>(operand.shape.rows),
            static_cast<int>(operand.shape.cols), static_cast<int>(operand.layout.row),
            static_cast<int>(operand.layout.col)};
  }

  BlasMatrix transposed() const { return {data, cols, rows, col_stride, row_stride}; }
  BlasMatrix some_rows(Index first, Index count) const {
    return {data + first * row_stride, static_cast<int>(count), cols, row_stride, col_stride};
  }
  BlasMatrix some_cols(Index first, Index count) const {
    return transposed().some_rows(first, count).transposed();
  }
  bool column_major() const {
    return leading_of_columns(rows, cols, row_stride, col_stride).has_value();
  }
  const char* form() const { return column_major() ? "N" : "T"; }
  int leading() const {
    return column_major() ? std::max(col_stride, rows) : std::max(row_stride, cols);
  }
};

}  // namespace dsl::detail
