// Built-in sums, extremes and softmax.
#include <cmath>

#include "codegen/prelude/math.hpp"
#include "runtime/cpu/built_in/built_in.hpp"
#include "runtime/cpu/built_in/function_loops.hpp"
#include "runtime/cpu/loops.hpp"

namespace dsl::detail {
namespace {

/// A running sum, maximum or minimum of strided runs.
class Fold {
 public:
  explicit Fold(Op op)
      : is_sum_(op == Op::sum || op == Op::row_sum),
        is_min_(op == Op::min),
        value_(is_sum_   ? 0
               : is_min_ ? HUGE_VAL
                         : -HUGE_VAL) {}

  template <class T>
  void add(const T* data, Index stride, Index count) {
    if (is_sum_) {
      value_ += stride == 1 ? blocked_sum<T>(count, [&](Index at) { return data[at]; })
                            : blocked_sum<T>(count, [&](Index at) { return data[at * stride]; });
      return;
    }
    for (Index at = 0; at < count; ++at) {
      const double next = data[at * stride];
      value_ =
          is_min_ ? prelude::math::minimum(value_, next) : prelude::math::maximum(value_, next);
    }
  }

  double value() const { return value_; }

 private:
  bool is_sum_, is_min_;
  double value_;
};

template <class T>
void reduce_all(const Operation& operation, Operands operands) {
  constexpr Index most_parts = 256, least_part = 4096;
  const BoundOperand& a = operands[0];
  const Shape shape = stored_shape(a);
  const Index total = element_count(shape);
  const Index length = std::max(least_part, ceil_div(total, most_parts)),
              parts = ceil_div(total, length);
  std::array<double, most_parts> partials;
  parallel_for_each(parts, work_in(a), [&](Index part) {
    Fold fold(operation.op);
    for_each_run(
        shape, a.layout, part * length, std::min(length, total - part * length),
        [&](Index offset, Index stride, Index run) { fold.add(a.as<T>() + offset, stride, run); });
    partials[part] = fold.value();
  });
  Fold fold(operation.op);
  fold.add(partials.data(), 1, parts);
  *operands[1].as<T>() = static_cast<T>(fold.value());
}

template <class T>
T reduced_row(Op op, const StoredRow<T>& row) {
  Fold fold(op);
  fold.add(row.data, row.stride, row.count);
  return static_cast<T>(fold.value());
}

template <class T>
void reduce_rows(const Operation& operation, Operands operands) {
  const BoundOperand &a = operands[0], &out = operands[1];
  for_each_row(a.shape, work_in(a), [&](Index batch, Index i) {
    out.as<T>()[out.layout.at(batch, i, 0)] = reduced_row(operation.op, StoredRow<T>(a, batch, i));
  });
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
void sum_columns(const Operation& /*operation*/, Operands operands) {
  const BoundOperand &a = operands[0], &out = operands[1];
  if (!has_long_columns(a)) return sum_copies<T>(a, out, a.shape.rows, a.layout.row);
  for_each_row({a.shape.batch, a.shape.cols, 1}, work_in(a), [&](Index batch, Index j) {
    const T* column = a.as<T>() + a.layout.at(batch, 0, j);
    out.as<T>()[out.layout.at(batch, 0, j)] =
        blocked_sum<T>(a.shape.rows, [&](Index i) { return column[i]; });
  });
}

template <class T>
void sum_batch(const Operation& /*operation*/, Operands operands) {
  sum_copies<T>(operands[0], operands[1], operands[0].shape.batch, operands[0].layout.batch);
}

template <class T>
void softmax_rows(const Operation& operation, Operands operands) {
  constexpr Index length = 256;
  const BoundOperand& a = operands[0];
  const FunctionLoop<T> exponentiate = loop_of<T>(Function::exp);
  for_each_row(a.shape, 16 * work_in(a), [&](Index batch, Index i) {
    const StoredRow<T> in(a, batch, i), out(operands[1], batch, i);
    const T maximum = reduced_row(Op::row_max, in);
    const T shift = maximum == -HUGE_VAL ? 0 : maximum;
    Fold sum(Op::sum);
    std::array<T, length> weights;
    for (Index first = 0; first < in.count; first += length) {
      const Index count = std::min(length, in.count - first);
      for (Index at = 0; at < count; ++at) weights[at] = in[first + at] - shift;
      exponentiate(count, weights.data(), weights.data(), weights.data(), weights.data());
      sum.add(weights.data(), 1, count);
      for (Index at = 0; at < count; ++at) out[first + at] = weights[at];
    }
    const T total = sum.value() == 0 ? 1 : static_cast<T>(sum.value());
    if (operation.op == Op::softmax) {
      for (Index at = 0; at < in.count; ++at) out[at] /= total;
    } else {
      const T log_of_total = std::log(total);
      for (Index at = 0; at < in.count; ++at) out[at] = (in[at] - shift) - log_of_total;
    }
  });
}

}  // namespace

template <class T>
BuiltIn reduction_built_in(Op op) {
  switch (op) {
    case Op::sum:
    case Op::max:
    case Op::min: return reduce_all<T>;
    case Op::row_sum:
    case Op::row_max: return reduce_rows<T>;
    case Op::col_sum: return sum_columns<T>;
    case Op::batch_sum: return sum_batch<T>;
    case Op::softmax:
    case Op::log_softmax: return softmax_rows<T>;
    default: return nullptr;
  }
}

template BuiltIn reduction_built_in<float>(Op);
template BuiltIn reduction_built_in<double>(Op);

}  // namespace dsl::detail
