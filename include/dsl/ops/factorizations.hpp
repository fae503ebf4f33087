// Factorizations and direct solves of a square matrix, or of each in a batch. Those that can take
// an `Info` throw `FactorizationError` without one, when they run.
#pragma once

#include "dsl/detail/expr.hpp"
#include "dsl/info.hpp"
#include "dsl/lazy.hpp"

namespace dsl {

/// The triangle of a matrix that is read, and that holds a factor.
enum class Side { lower, upper };

/// Short names, as in `cholesky(A, dsl::upper)`.
inline constexpr Side lower = Side::lower;
inline constexpr Side upper = Side::upper;

/// Asks for Cholesky's method in place of LU, as in `solve(A, b, dsl::Cholesky{})`. The matrix must
/// be positive definite, and only its lower triangle is read.
struct Cholesky {};

namespace detail {

inline constexpr attr::Factoring by_lu{false}, by_cholesky{true};

constexpr bool takes_sparse_matrix(WrittenOp op) {
  return op == WrittenOp::solve || op == WrittenOp::solve_triangular || op == WrittenOp::logdet;
}

template <WrittenOp O, class A, class... Others>
auto write_factorization(const WrittenAttributes& attributes, const A& a, const Others&... others) {
  static_assert(A::kind == Kind::matrix || A::kind == Kind::batch ||
                    (is_sparse(A::kind) && takes_sparse_matrix(O)),
                "dsl: a factorization needs a dense matrix or batch; use .dense()");
  static_assert(!Is16Bit<typename A::value_type>,
                "dsl: a factorization needs float or double; use .cast<float>()");
  return write_op<O>(attributes, a, others...);
}

template <WrittenOp O, class A, class B, class... Others>
auto write_solve(const WrittenAttributes& attributes, const A& a, const B& b,
                 const Others&... others) {
  static_assert(!is_sparse(B::kind) && B::kind != Kind::scalar,
                "dsl: a right-hand side must be a dense vector, matrix or batch");
  return write_factorization<O>(attributes, a, b, others...);
}

template <class A>
ArgumentLeaf<typename A::value_type> info_for(const A& a, const Info& info) {
  return {Internals::reporting_to(info, a.batch_size())};
}

}  // namespace detail

/// The factor L of a positive definite `a` = L L.t(), or with `upper` U of `a` = U.t() U. Only that
/// triangle of `a` is read, and the factor's other one is 0.
template <AnyExpression A>
auto cholesky(const A& a, Side side = lower) {
  return detail::write_factorization<detail::WrittenOp::cholesky>(
      detail::attr::Triangle{side == upper}, a);
}

/// The same, with failures reported to `info`.
template <AnyExpression A>
auto cholesky(const A& a, Side side, const Info& info) {
  return detail::write_factorization<detail::WrittenOp::cholesky>(
      detail::attr::Triangle{side == upper}, a, detail::info_for(a, info));
}

/// The lower factor, with failures reported to `info`.
template <AnyExpression A>
auto cholesky(const A& a, const Info& info) {
  return cholesky(a, lower, info);
}

/// X with A X = `b`, given A's Cholesky factor.
template <AnyExpression L, AnyExpression B>
auto cholesky_solve(const L& factor, const B& b, Side side = lower) {
  return detail::write_solve<detail::WrittenOp::cholesky_solve>(
      detail::attr::Triangle{side == upper}, factor, b);
}

/// X with `triangle` X = `b`. A 0 on the diagonal gives infinities or NaN, and no error.
template <AnyExpression L, AnyExpression B>
auto solve_triangular(const L& triangle, const B& b, Side side = lower) {
  return detail::write_solve<detail::WrittenOp::solve_triangular>(
      detail::attr::Triangle{side == upper}, triangle, b);
}

/// X with `a` X = `b`, by LU with partial pivoting.
template <AnyExpression A, AnyExpression B>
auto solve(const A& a, const B& b) {
  return detail::write_solve<detail::WrittenOp::solve>(detail::by_lu, a, b);
}

/// The same, with failures reported to `info`.
template <AnyExpression A, AnyExpression B>
auto solve(const A& a, const B& b, const Info& info) {
  return detail::write_solve<detail::WrittenOp::solve>(detail::by_lu, a, b,
                                                       detail::info_for(a, info));
}

/// The same by Cholesky's method.
template <AnyExpression A, AnyExpression B>
auto solve(const A& a, const B& b, Cholesky /*method*/) {
  return detail::write_solve<detail::WrittenOp::solve>(detail::by_cholesky, a, b);
}

/// The same, with failures reported to `info`.
template <AnyExpression A, AnyExpression B>
auto solve(const A& a, const B& b, Cholesky /*method*/, const Info& info) {
  return detail::write_solve<detail::WrittenOp::solve>(detail::by_cholesky, a, b,
                                                       detail::info_for(a, info));
}

/// The inverse. A product with it is computed as a solve.
template <AnyExpression A>
auto inverse(const A& a) {
  return detail::write_factorization<detail::WrittenOp::inverse>({}, a);
}

/// The same, with failures reported to `info`.
template <AnyExpression A>
auto inverse(const A& a, const Info& info) {
  return detail::write_factorization<detail::WrittenOp::inverse>({}, a, detail::info_for(a, info));
}

/// The logarithm of the absolute determinant: -inf if `a` is singular, and NaN if it holds one.
/// That of a sparse matrix has no gradient.
template <AnyExpression A>
auto logdet(const A& a) {
  return detail::write_factorization<detail::WrittenOp::logdet>(detail::by_lu, a);
}

/// The same by Cholesky's method, which fails unless `a` is positive definite.
template <AnyExpression A>
auto logdet(const A& a, Cholesky /*method*/) {
  return detail::write_factorization<detail::WrittenOp::logdet>(detail::by_cholesky, a);
}

/// The same, with failures reported to `info`.
template <AnyExpression A>
auto logdet(const A& a, Cholesky /*method*/, const Info& info) {
  return detail::write_factorization<detail::WrittenOp::logdet>(detail::by_cholesky, a,
                                                                detail::info_for(a, info));
}

}  // namespace dsl
