// Reductions that are written in the others, and so are planned, fused and differentiated as they
// are.
#pragma once

#include "dsl/ops/reductions.hpp"

namespace dsl {
namespace detail {

TermPtr write_row_mean(const TermPtr& a);
TermPtr write_col_mean(const TermPtr& a);
TermPtr write_row_min(const TermPtr& a);
TermPtr write_col_max(const TermPtr& a);
TermPtr write_col_min(const TermPtr& a);
TermPtr write_row_logsumexp(const TermPtr& a);
TermPtr write_trace(const TermPtr& a);

/// What `write` makes of `a`: a `Single`, or for a batch, a batch.
template <Kind Single, class A>
auto reduced_by(TermPtr (*write)(const TermPtr&), const A& a) {
  static_assert(A::kind != Kind::scalar, "dsl: this needs rows and columns; a scalar has none");
  using Result = TensorFor<typename A::value_type, is_batch(A::kind) ? Kind::batch : Single>;
  return Internals::wrap<Lazy<Result>>(write(Internals::term(a)));
}

}  // namespace detail

/// The mean of each row, absent elements included, as a dense column.
template <AnyExpression A>
auto row_mean(const A& a, detail::YieldsToUsers auto...) {
  return detail::reduced_by<detail::Kind::vector>(detail::write_row_mean, a);
}

/// The mean of each column, absent elements included, as a dense 1 x n matrix.
template <AnyExpression A>
auto col_mean(const A& a, detail::YieldsToUsers auto...) {
  return detail::reduced_by<detail::Kind::matrix>(detail::write_col_mean, a);
}

/// The smallest stored element of each row, as a dense column: inf for an empty row.
template <AnyExpression A>
auto row_min(const A& a, detail::YieldsToUsers auto...) {
  return detail::reduced_by<detail::Kind::vector>(detail::write_row_min, a);
}

/// The largest stored element of each column, as a dense 1 x n matrix: -inf for an empty column.
template <AnyExpression A>
auto col_max(const A& a, detail::YieldsToUsers auto...) {
  return detail::reduced_by<detail::Kind::matrix>(detail::write_col_max, a);
}

/// The smallest stored element of each column, as a dense 1 x n matrix: inf for an empty column.
template <AnyExpression A>
auto col_min(const A& a, detail::YieldsToUsers auto...) {
  return detail::reduced_by<detail::Kind::matrix>(detail::write_col_min, a);
}

/// The logarithm of the sum of the exponentials of each row's stored elements, with no overflow.
/// It is -inf for a row that is empty or all -inf.
template <AnyExpression A>
auto row_logsumexp(const A& a, detail::YieldsToUsers auto...) {
  return detail::reduced_by<detail::Kind::vector>(detail::write_row_logsumexp, a);
}

/// The sum of the main diagonal: a scalar, or for a batch, one 1 x 1 matrix for each member.
template <AnyExpression A>
auto trace(const A& a, detail::YieldsToUsers auto...) {
  static_assert(A::kind >= detail::Kind::matrix, "dsl: trace() needs a matrix");
  return detail::reduced_by<detail::Kind::scalar>(detail::write_trace, a);
}

}  // namespace dsl
