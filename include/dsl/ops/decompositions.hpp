// Decompositions of a dense m x n matrix, or of each in a batch, with k = min(m, n). The results of
// one call are lazy, and share one computation in a plan. A matrix that holds NaN or an infinity
// throws `FactorizationError` when the plan runs, or with an `Info` gives all NaN.
#pragma once

#include <tuple>

#include "dsl/ops/factorizations.hpp"

namespace dsl {
namespace detail {

template <WrittenOp O, class A, class... Others>
auto write_decomposition(const A& a, const Others&... others) {
  static_assert(A::kind == Kind::matrix || A::kind == Kind::batch,
                "dsl: a decomposition needs a dense matrix or batch; use .dense()");
  static_assert(!Is16Bit<typename A::value_type>,
                "dsl: a decomposition needs float or double; use .cast<float>()");
  return write_op<O>({}, a, others...);
}

/// As a `Lazy`, the operand is one term that all the results share.
template <WrittenOp... Results, class A, class... Reported>
auto write_results(const A& a, const Reported&... info) {
  const Lazy<ResultOf<A>>& shared = a;
  return std::tuple(write_decomposition<Results>(shared, info...)...);
}

template <class A, class B, class... Reported>
auto write_lstsq(const A& a, const B& b, const Reported&... info) {
  static_assert(!is_sparse(B::kind) && B::kind != Kind::scalar,
                "dsl: a right-hand side must be a dense vector, matrix or batch");
  return write_decomposition<WrittenOp::lstsq>(a, b, info...);
}

}  // namespace detail

/// Q, m x k with orthonormal columns, and an upper triangular R, k x n, with `a` = Q R. R's
/// diagonal has no negative number.
template <AnyExpression A>
auto qr(const A& a, detail::YieldsToUsers auto...) {
  using Op = detail::WrittenOp;
  return detail::write_results<Op::qr_q, Op::qr_r>(a);
}

/// The same, with failures reported to `info`.
template <AnyExpression A>
auto qr(const A& a, const Info& info, detail::YieldsToUsers auto...) {
  using Op = detail::WrittenOp;
  return detail::write_results<Op::qr_q, Op::qr_r>(a, detail::info_for(a, info));
}

/// The eigenvalues, n x 1 and ascending, and as columns the eigenvectors, of the symmetric matrix
/// that the lower triangle of `a` gives. The sign of each vector is arbitrary.
template <AnyExpression A>
auto eigh(const A& a, detail::YieldsToUsers auto...) {
  using Op = detail::WrittenOp;
  return detail::write_results<Op::eigh_values, Op::eigh_vectors>(a);
}

/// The same, with failures reported to `info`.
template <AnyExpression A>
auto eigh(const A& a, const Info& info, detail::YieldsToUsers auto...) {
  using Op = detail::WrittenOp;
  return detail::write_results<Op::eigh_values, Op::eigh_vectors>(a, detail::info_for(a, info));
}

/// U, m x k, the singular values s, k x 1 and descending, and V, n x k: `a` = U diag(s) V.t().
template <AnyExpression A>
auto svd(const A& a, detail::YieldsToUsers auto...) {
  using Op = detail::WrittenOp;
  return detail::write_results<Op::svd_u, Op::svd_values, Op::svd_v>(a);
}

/// The same, with failures reported to `info`.
template <AnyExpression A>
auto svd(const A& a, const Info& info, detail::YieldsToUsers auto...) {
  using Op = detail::WrittenOp;
  return detail::write_results<Op::svd_u, Op::svd_values, Op::svd_v>(a, detail::info_for(a, info));
}

/// The X of least norm among those that minimise the norm of `a` X - `b`. Singular values up to
/// 4 sqrt(max(m, n)) epsilon times the largest count as 0.
template <AnyExpression A, AnyExpression B>
auto lstsq(const A& a, const B& b, detail::YieldsToUsers auto...) {
  return detail::write_lstsq(a, b);
}

/// The same, with failures reported to `info`.
template <AnyExpression A, AnyExpression B>
auto lstsq(const A& a, const B& b, const Info& info, detail::YieldsToUsers auto...) {
  return detail::write_lstsq(a, b, detail::info_for(a, info));
}

/// The determinant: a scalar, or b of 1 x 1. It overflows only if the result itself is too large.
template <AnyExpression A>
auto det(const A& a, detail::YieldsToUsers auto...) {
  return detail::write_decomposition<detail::WrittenOp::det>(a);
}

/// The same, with failures reported to `info`.
template <AnyExpression A>
auto det(const A& a, const Info& info, detail::YieldsToUsers auto...) {
  return detail::write_decomposition<detail::WrittenOp::det>(a, detail::info_for(a, info));
}

}  // namespace dsl
