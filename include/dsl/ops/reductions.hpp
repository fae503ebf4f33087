// Sums, extremes and softmax.
#pragma once

#include "dsl/detail/expr.hpp"
#include "dsl/lazy.hpp"

namespace dsl {

/// The sum of all elements, batch included.
template <AnyExpression A>
auto sum(const A& a) {
  return detail::write_op<detail::WrittenOp::sum>({}, a);
}

/// The sum over the number of elements, absent ones included.
template <AnyExpression A>
auto mean(const A& a) {
  return detail::write_op<detail::WrittenOp::mean>({}, a);
}

/// The largest stored element: NaN if any is, and -inf if there is none.
template <AnyExpression A>
auto max(const A& a) {
  return detail::write_op<detail::WrittenOp::max>({}, a);
}

/// The smallest stored element: NaN if any is, and inf if there is none.
template <AnyExpression A>
auto min(const A& a) {
  return detail::write_op<detail::WrittenOp::min>({}, a);
}

/// The square root of the sum of squares, right even where those overflow or underflow.
template <AnyExpression A>
auto norm(const A& a) {
  return detail::write_op<detail::WrittenOp::norm>({}, a);
}

/// The sum of the elementwise product of two operands of one shape.
template <AnyExpression A, AnyExpression B>
auto dot(const A& a, const B& b) {
  return detail::write_op<detail::WrittenOp::dot>({}, a, b);
}

/// The sum of each row, as a dense column.
template <AnyExpression A>
auto row_sum(const A& a) {
  static_assert(A::kind != detail::Kind::scalar, "dsl: row_sum() needs rows; a scalar has none");
  return detail::write_op<detail::WrittenOp::row_sum>({}, a);
}

/// The largest stored element of each row, as a dense column: -inf for an empty row.
template <AnyExpression A>
auto row_max(const A& a) {
  static_assert(A::kind != detail::Kind::scalar, "dsl: row_max() needs rows; a scalar has none");
  return detail::write_op<detail::WrittenOp::row_max>({}, a);
}

/// The `norm` of each row, as a dense column.
template <AnyExpression A>
auto row_norm(const A& a, detail::YieldsToUsers auto...) {
  static_assert(A::kind != detail::Kind::scalar, "dsl: row_norm() needs rows; a scalar has none");
  return detail::write_op<detail::WrittenOp::row_norm>({}, a);
}

/// The sum of each column, as a dense 1 x n matrix.
template <AnyExpression A>
auto col_sum(const A& a) {
  static_assert(A::kind != detail::Kind::scalar, "dsl: col_sum() needs columns; a scalar has none");
  return detail::write_op<detail::WrittenOp::col_sum>({}, a);
}

/// The sum of the matrices of a batch.
template <AnyExpression A>
auto batch_sum(const A& a) {
  static_assert(detail::is_batch(A::kind), "dsl: batch_sum() needs a batch");
  return detail::write_op<detail::WrittenOp::batch_sum>({}, a);
}

/// The softmax of the stored elements of each row. A row that is all -inf gives zeros.
template <AnyExpression A>
auto softmax(const A& a) {
  static_assert(A::kind >= detail::Kind::matrix,
                "dsl: softmax() works along rows; for a vector write softmax(v.t())");
  return detail::write_op<detail::WrittenOp::softmax>({}, a);
}

/// The logarithm of `softmax`, computed without forming it.
template <AnyExpression A>
auto log_softmax(const A& a) {
  static_assert(A::kind >= detail::Kind::matrix,
                "dsl: log_softmax() works along rows; for a vector write log_softmax(v.t())");
  return detail::write_op<detail::WrittenOp::log_softmax>({}, a);
}

}  // namespace dsl
