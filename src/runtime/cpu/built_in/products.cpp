// Built-in products with a dense operand.
#include "runtime/cpu/built_in/built_in.hpp"
#include "runtime/cpu/built_in/sparse_products.hpp"
#include "runtime/cpu/loops.hpp"

namespace dsl::detail {
namespace {

/// A stored row of the left operand times column `j` of the dense `b`.
template <class T>
T row_times_column(const StoredRow<T>& row, const BoundOperand& b, Index batch, Index j) {
  const T* column = b.as<T>() + b.layout.at(batch, 0, j);
  return blocked_sum<T>(row.count,
                        [&](Index at) { return row[at] * column[row.column(at) * b.layout.row]; });
}

/// Dense or sparse, times dense.
template <class T>
void multiply_rows(Operands operands) {
  const BoundOperand &a = operands[0], &b = operands[1], &out = operands[2];
  const double work = work_in(a) * static_cast<double>(out.shape.cols) + work_in(out);
  for_each_row(out.shape, work, [&](Index batch, Index i) {
    const StoredRow<T> row(a, batch, i), result(out, batch, i);
    if (result.pattern != nullptr || result.count == 1) {
      for (Index at = 0; at < result.count; ++at)
        result[at] = row_times_column(row, b, batch, result.column(at));
      return;
    }
    sum_rows(result.data, result.stride, result.count, b.layout.col, row.count, [&](Index at) {
      return WeightedRow<T>{row[at], b.as<T>() + b.layout.at(batch, row.column(at), 0)};
    });
  });
}

template <class T>
void sample_dots(Operands operands) {
  const BoundOperand &a = operands[0], &b = operands[1], &out = operands[2];
  for_each_row(
      out.shape, work_in(out) * static_cast<double>(a.shape.cols), [&](Index batch, Index i) {
        const StoredRow<T> left(a, batch, i), result(out, batch, i);
        for (Index at = 0; at < result.count; ++at) {
          const StoredRow<T> right(b, batch, result.column(at));
          result[at] =
              left.stride == 1 && right.stride == 1
                  ? blocked_sum<T>(left.count,
                                   [&](Index k) { return left.data[k] * right.data[k]; })
                  : blocked_sum<T>(left.count, [&](Index k) { return left[k] * right[k]; });
        }
      });
}

}  // namespace

void run_built_in(const built_in::Product& /*kernel*/, Operands operands) {
  constexpr Index short_row = 4;
  const Pattern* const left = operands[0].pattern;
  if (left != nullptr && operands[2].pattern == nullptr && operands[2].shape.cols == 1 &&
      left->entries() <= short_row * left->rows())
    return multiply_short_rows(operands);
  with_compute_type(operands.back().dtype, [&]<class T>(T) { multiply_rows<T>(operands); });
}

void run_built_in(const built_in::SampledDots& /*kernel*/, Operands operands) {
  with_compute_type(operands.back().dtype, [&]<class T>(T) { sample_dots<T>(operands); });
}

}  // namespace dsl::detail
