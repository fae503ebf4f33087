// The loops that built-in kernels share.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "graph/sizes/shapes.hpp"
#include "ir/panels.hpp"
#include "runtime/backend.hpp"
#include "support/parallel.hpp"

namespace dsl::detail {

inline double work_in(const BoundOperand& operand) {
  return static_cast<double>(element_count(stored_shape(operand)));
}

/// Whether it is column-major, and so large that a walk along its rows would waste cache lines.
inline bool has_long_columns(const BoundOperand& operand) {
  const Shape& shape = operand.shape;
  return operand.pattern == nullptr &&
         lies_crosswise(shape.rows, shape.cols, operand.layout.row, operand.layout.col);
}

/// The stored elements of one row, dense or sparse.
template <class T>
struct StoredRow {
  StoredRow(const BoundOperand& operand, Index batch, Index row) : pattern(operand.pattern) {
    const Layout& layout = operand.layout;
    first_entry = pattern == nullptr ? 0 : pattern->begin(row);
    count = pattern == nullptr ? operand.shape.cols : pattern->end(row) - first_entry;
    stride = pattern == nullptr ? layout.col : layout.row;
    data = operand.as<T>() + layout.at(batch, pattern == nullptr ? row : first_entry, 0);
  }

  T& operator[](Index at) const { return data[at * stride]; }
  Index column(Index at) const {
    return pattern == nullptr ? at : pattern->column(first_entry + at);
  }

  const Pattern* pattern;
  T* data;
  Index first_entry, count, stride;
};

/// Calls `body(batch, row)` for every row of `shape`.
template <class Body>
void for_each_row(const Shape& shape, double work, const Body& body) {
  parallel_for(shape.batch * shape.rows, work, [&](Index first, Index last) {
    for (Index batch = first / shape.rows, row = first % shape.rows; first < last; ++first) {
      body(batch, row);
      if (++row == shape.rows) row = 0, ++batch;
    }
  });
}

/// Calls `body(offset, stride, count)` on runs that cover elements [first, first + count) of
/// `shape`, in row-major order.
template <class Body>
void for_each_run(const Shape& shape, const Layout& layout, Index first, Index count,
                  const Body& body) {
  const Index stride = shape.cols == 1 ? layout.row : layout.col;
  const bool rows_follow = shape.rows == 1 || layout.row == shape.cols * stride;
  const Index matrix = shape.rows * shape.cols, length = rows_follow ? matrix : shape.cols;
  Index batch = first / matrix, within = first % matrix;
  Index row = within / length, at = within % length;
  while (count > 0) {
    const Index run = std::min(count, length - at);
    body(batch * layout.batch + row * layout.row + at * stride, stride, run);
    count -= run;
    at = 0;
    if (rows_follow || ++row == shape.rows) row = 0, ++batch;
  }
}

/// The blocks of a sum are added in spans of this many terms, so that `double` keeps its digits
/// too.
inline constexpr Index span_of_sum = Index{1} << 16;

/// The sum of `term(0)` to `term(count - 1)`, in blocks so that its error stays small.
template <class T, class Term>
T blocked_sum(Index count, const Term& term) {
  constexpr Index block = 512, ways = 8;
  double earlier_spans = 0, total = 0;
  Index at = 0;
  while (count - at >= ways) {
    std::array<T, ways> sums = {};
    for (const Index end = std::min(count, at + block); at + ways <= end; at += ways) {
      for (Index way = 0; way < ways; ++way) sums[way] += term(at + way);
    }
    for (const T sum : sums) total += sum;
    if (at % span_of_sum == 0) earlier_spans += std::exchange(total, 0);
  }
  for (; at < count; ++at) total += term(at);
  return static_cast<T>(earlier_spans + total);
}

template <class T>
struct WeightedRow {
  T weight;
  const T* data;
};

/// `out` = the sum of the `count` weighted rows that `row(index)` gives, blocked likewise.
template <class T, class Row>
void sum_rows(T* out, Index out_stride, Index width, Index stride, Index count, const Row& row) {
  constexpr Index block = 256, panel = 256;
  std::array<T, panel> sums;
  std::array<double, panel> totals, earlier_spans;
  for (Index first = 0; first < width; first += panel) {
    const Index cols = std::min(panel, width - first);
    std::fill_n(totals.begin(), cols, 0);
    for (Index start = 0; start < count; start += block) {
      if (start > 0 && start % span_of_sum == 0) {
        for (Index col = 0; col < cols; ++col) {
          earlier_spans[col] =
              (start == span_of_sum ? 0 : earlier_spans[col]) + std::exchange(totals[col], 0);
        }
      }
      std::fill_n(sums.begin(), cols, 0);
      for (Index index = start; index < std::min(count, start + block); ++index) {
        const WeightedRow<T> term = row(index);
        const T* from = term.data + first * stride;
        if (stride == 1) {
          for (Index col = 0; col < cols; ++col) sums[col] += term.weight * from[col];
        } else {
          for (Index col = 0; col < cols; ++col) sums[col] += term.weight * from[col * stride];
        }
      }
      for (Index col = 0; col < cols; ++col) totals[col] += sums[col];
    }
    for (Index col = 0; count > span_of_sum && col < cols; ++col) totals[col] += earlier_spans[col];
    for (Index col = 0; col < cols; ++col)
      out[(first + col) * out_stride] = static_cast<T>(totals[col]);
  }
}

}  // namespace dsl::detail
