// Operations that select or rearrange elements. `t`, `mask` and the parts are members of
// `Expression`.
#pragma once

#include "dsl/detail/expr.hpp"
#include "dsl/lazy.hpp"

namespace dsl {

/// The elements on and below diagonal `k`, which is above the main one if positive.
template <AnyExpression A>
auto tril(const A& a, Index k = 0) {
  static_assert(A::kind != detail::Kind::scalar, "dsl: tril() needs a matrix");
  return detail::write_op<detail::WrittenOp::tril>(detail::attr::Diagonal{k}, a);
}

/// The elements on and above diagonal `k`, which is above the main one if positive.
template <AnyExpression A>
auto triu(const A& a, Index k = 0) {
  static_assert(A::kind != detail::Kind::scalar, "dsl: triu() needs a matrix");
  return detail::write_op<detail::WrittenOp::triu>(detail::attr::Diagonal{k}, a);
}

/// The sparse matrix with the vector `a` on its diagonal, or one for each of a batch of columns.
template <AnyExpression A>
auto diag(const A& a) {
  static_assert(A::kind == detail::Kind::vector || A::kind == detail::Kind::batch,
                "dsl: diag() needs a vector; diagonal() reads one from a matrix");
  return detail::write_op<detail::WrittenOp::diag>({}, a);
}

/// The main diagonal, as a dense column.
template <AnyExpression A>
auto diagonal(const A& a) {
  static_assert(A::kind >= detail::Kind::matrix,
                "dsl: diagonal() needs a matrix; diag() makes one from a vector");
  return detail::write_op<detail::WrittenOp::diagonal>({}, a);
}

/// 1 at every stored position of `a`.
template <AnyExpression A>
auto ones_like(const A& a) {
  return detail::write_op<detail::WrittenOp::ones_like>({}, a);
}

/// A b x mn matrix with one row for each matrix of the batch.
template <AnyExpression A>
auto flatten(const A& a) {
  static_assert(A::kind == detail::Kind::batch, "dsl: flatten() needs a dense batch");
  return detail::write_op<detail::WrittenOp::flatten>({}, a);
}

/// A batch with one `m` x `n` matrix for each row of `a`.
template <AnyExpression A>
auto unflatten(const A& a, Index m, Index n) {
  static_assert(A::kind == detail::Kind::matrix, "dsl: unflatten() needs a dense matrix");
  return detail::write_op<detail::WrittenOp::unflatten>(detail::attr::Matrices{m, n}, a);
}

/// A batch of `heads` matrices, each with an equal share of the columns of `a`.
template <AnyExpression A>
auto split_cols(const A& a, Index heads) {
  static_assert(A::kind == detail::Kind::matrix, "dsl: split_cols() needs a dense matrix");
  return detail::write_op<detail::WrittenOp::split_cols>(detail::attr::Heads{heads}, a);
}

/// The matrices of a batch, side by side.
template <AnyExpression A>
auto concat_cols(const A& a) {
  static_assert(A::kind == detail::Kind::batch, "dsl: concat_cols() needs a dense batch");
  return detail::write_op<detail::WrittenOp::concat_cols>({}, a);
}

}  // namespace dsl
