// Built-in totals, and sums down columns or across a batch.
#include <array>

#include "codegen/prelude/tiles/top_list.hpp"
#include "runtime/cpu/built_in/built_in.hpp"
#include "runtime/cpu/built_in/fold.hpp"

namespace dsl::detail {
namespace {

template <class T, class Combiner>
void reduce_all(Combiner monoid, Operands operands) {
  constexpr Index most_parts = 256, least_part = 4096;
  const BoundOperand& a = operands[0];
  const Shape shape = stored_shape(a);
  const Index total = element_count(shape);
  const Index length = std::max(least_part, ceil_div(total, most_parts)),
              parts = ceil_div(total, length);
  std::array<double, most_parts> partials;
  parallel_for_each(parts, work_in(a), [&](Index part) {
    double partial = Combiner::identity;
    for_each_run(shape, a.layout, part * length, std::min(length, total - part * length),
                 [&](Index offset, Index stride, Index run) {
                   partial = folded(monoid, partial, a.as<T>() + offset, stride, run);
                 });
    partials[part] = partial;
  });
  *operands[1].as<T>() =
      static_cast<T>(folded(monoid, Combiner::identity, partials.data(), 1, parts));
}

/// Sums `count` copies of `shape` that lie `step` apart in the operand.
template <class T>
void sum_copies(const BoundOperand& a, const BoundOperand& out, Index count, Index step) {
  constexpr Index panel = 256;
  Shape shape = stored_shape(out);
  Layout from = a.layout, to = out.layout;
  if (shape.cols == 1) {
    std::swap(shape.rows, shape.cols);
    std::swap(from.row, from.col);
    std::swap(to.row, to.col);
  }
  const Index panels = ceil_div(shape.cols, panel);
  for_each_row({shape.batch, shape.rows * panels, 1}, work_in(a), [&](Index batch, Index item) {
    const Index i = item / panels, j = item % panels * panel;
    const T* first = a.as<T>() + from.at(batch, i, j);
    sum_rows(out.as<T>() + to.at(batch, i, j), to.col, std::min(panel, shape.cols - j), from.col,
             count, [&](Index copy) { return WeightedRow<T>{1, first + copy * step}; });
  });
}

template <class T>
void sum_columns(Operands operands) {
  const BoundOperand &a = operands[0], &out = operands[1];
  if (!has_long_columns(a)) return sum_copies<T>(a, out, a.shape.rows, a.layout.row);
  for_each_row({a.shape.batch, a.shape.cols, 1}, work_in(a), [&](Index batch, Index j) {
    const T* column = a.as<T>() + a.layout.at(batch, 0, j);
    out.as<T>()[out.layout.at(batch, 0, j)] =
        blocked_sum<T>(a.shape.rows, [&](Index i) { return column[i]; });
  });
}

template <class T>
void sum_batch(Operands operands) {
  sum_copies<T>(operands[0], operands[1], operands[0].shape.batch, operands[0].layout.batch);
}

}  // namespace

void run_built_in(const built_in::Total& kernel, Operands operands) {
  with_compute_type(operands.back().dtype, [&]<class T>(T) {
    with_combiner(kernel.monoid, [&](auto monoid) { reduce_all<T>(monoid, operands); });
  });
}

void run_built_in(const built_in::RowTop& /*kernel*/, Operands operands) {
  const BoundOperand &a = operands[0], &out = operands[1];
  with_compute_type(a.dtype, [&]<class T>(T) {
    for_each_row(a.shape, work_in(a), [&](Index /*batch*/, Index i) {
      const StoredRow<T> row(a, 0, i);
      const prelude::TopList best{out.as<double>() + i * out.layout.row, out.layout.col,
                                  out.shape.cols / 2};
      best.clear();
      for (Index at = 0; at < row.count; ++at)
        best.offer(row[at], static_cast<double>(row.column(at)));
    });
  });
}

void run_built_in(const built_in::SumAcross& kernel, Operands operands) {
  with_compute_type(operands.back().dtype, [&]<class T>(T) {
    kernel.axis == Axis::column ? sum_columns<T>(operands) : sum_batch<T>(operands);
  });
}

}  // namespace dsl::detail
