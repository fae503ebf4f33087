// The product operator.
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

/// `a`, with no sum or product reordered, distributed or rescaled, inside it or across it.
template <AnyExpression A>
auto as_written(const A& a, detail::YieldsToUsers auto...) {
  return detail::write_op<detail::WrittenOp::as_written>({}, a);
}

}  // namespace dsl
