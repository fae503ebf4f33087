// Matrix products.
#pragma once

#include "dsl/detail/expr.hpp"
#include "dsl/lazy.hpp"

namespace dsl {

/// The matrix product, in any mix of dense and sparse, with a matrix shared across a batch.
/// If either side is a number or a scalar expression, it scales the other.
template <class A, detail::Mixable<A> B>
auto operator*(const A& a, const B& b) {
  if constexpr (detail::ScalarLike<A> || detail::ScalarLike<B>) {
    return detail::write_map<detail::Function::multiply>(a, b);
  } else {
    return detail::write_op<detail::WrittenOp::product>({}, a, b);
  }
}

/// The matrix product over a semiring, of stored entries only. A dense result holds 0, -inf or inf
/// where there is no term.
template <AnyExpression A, AnyExpression B>
auto product(const A& a, const B& b, Semiring semiring, detail::YieldsToUsers auto...) {
  static_assert(A::kind != detail::Kind::scalar && B::kind != detail::Kind::scalar,
                "dsl: product() needs vectors or matrices");
  return detail::write_op<detail::WrittenOp::semiring_product>(semiring, a, b);
}

/// `a`, with no sum or product reordered, distributed or rescaled, inside it or across it.
template <AnyExpression A>
auto as_written(const A& a, detail::YieldsToUsers auto...) {
  return detail::write_op<detail::WrittenOp::as_written>({}, a);
}

}  // namespace dsl
