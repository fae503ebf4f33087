// Elementwise operations. They broadcast numbers, scalars and any dense extent of 1.
#pragma once

#include "dsl/detail/expr.hpp"
#include "dsl/lazy.hpp"
#include "dsl/rng.hpp"

namespace dsl {

/// The sum: sparse, on the union of the patterns, if both operands are.
template <class A, detail::Mixable<A> B>
auto operator+(const A& a, const B& b) {
  return detail::write_map<detail::Function::add>(a, b);
}

/// The difference: sparse, on the union of the patterns, if both operands are.
template <class A, detail::Mixable<A> B>
auto operator-(const A& a, const B& b) {
  return detail::write_map<detail::Function::subtract>(a, b);
}

/// The elementwise product: sparse, on the intersection, if either operand is.
template <class A, detail::Mixable<A> B>
auto hadamard(const A& a, const B& b) {
  return detail::write_map<detail::Function::multiply>(a, b);
}

/// The elementwise quotient: sparse if `a` is.
template <class A, detail::Mixable<A> B>
auto operator/(const A& a, const B& b) {
  return detail::write_map<detail::Function::divide>(a, b);
}

/// The larger of each pair, or NaN if either is. Dense.
template <class A, detail::Mixable<A> B>
auto maximum(const A& a, const B& b) {
  return detail::write_map<detail::Function::maximum>(a, b);
}

/// The smaller of each pair, or NaN if either is. Dense.
template <class A, detail::Mixable<A> B>
auto minimum(const A& a, const B& b) {
  return detail::write_map<detail::Function::minimum>(a, b);
}

/// `a` to the power `b`. Dense.
template <class A, detail::Mixable<A> B>
auto pow(const A& a, const B& b) {
  return detail::write_map<detail::Function::pow>(a, b);
}

/// 1 where `a < b`, else 0. Dense.
template <class A, detail::Mixable<A> B>
auto operator<(const A& a, const B& b) {
  return detail::write_map<detail::Function::less>(a, b);
}

/// 1 where `a <= b`, else 0. Dense.
template <class A, detail::Mixable<A> B>
auto operator<=(const A& a, const B& b) {
  return detail::write_map<detail::Function::less_equal>(a, b);
}

/// 1 where `a > b`, else 0. Dense.
template <class A, detail::Mixable<A> B>
auto operator>(const A& a, const B& b) {
  return detail::write_map<detail::Function::greater>(a, b);
}

/// 1 where `a >= b`, else 0. Dense.
template <class A, detail::Mixable<A> B>
auto operator>=(const A& a, const B& b) {
  return detail::write_map<detail::Function::greater_equal>(a, b);
}

/// 1 where `a == b`, else 0. Dense.
template <class A, detail::Mixable<A> B>
auto equal(const A& a, const B& b) {
  return detail::write_map<detail::Function::equal>(a, b);
}

/// `a` where `condition` is not 0, else `b`. Dense.
template <class C, class A, detail::Mixable<C, A> B>
auto where(const C& condition, const A& a, const B& b) {
  return detail::write_map<detail::Function::where>(condition, a, b);
}

// Functions with f(0) = 0: the result is sparse if the operand is.

/// The negation.
template <AnyExpression A>
auto operator-(const A& a) {
  return detail::write_map<detail::Function::negate>(a);
}

/// The absolute value.
template <AnyExpression A>
auto abs(const A& a) {
  return detail::write_map<detail::Function::abs>(a);
}

/// Each element times itself.
template <AnyExpression A>
auto square(const A& a) {
  return detail::write_map<detail::Function::square>(a);
}

/// The square root.
template <AnyExpression A>
auto sqrt(const A& a) {
  return detail::write_map<detail::Function::sqrt>(a);
}

/// log(1 + a), accurate near 0.
template <AnyExpression A>
auto log1p(const A& a) {
  return detail::write_map<detail::Function::log1p>(a);
}

/// The hyperbolic tangent.
template <AnyExpression A>
auto tanh(const A& a) {
  return detail::write_map<detail::Function::tanh>(a);
}

/// 0 where `a` is negative, else `a`. NaN passes through.
template <AnyExpression A>
auto relu(const A& a) {
  return detail::write_map<detail::Function::relu>(a);
}

/// `a` where it is positive, else exp(a) - 1.
template <AnyExpression A>
auto elu(const A& a) {
  return detail::write_map<detail::Function::elu>(a);
}

/// `a * slope` where `a` is negative, else `a`.
template <AnyExpression A, detail::ScalarLike Slope>
auto leaky_relu(const A& a, const Slope& slope) {
  return detail::write_map<detail::Function::leaky_relu>(a, slope);
}

/// Zeroes each element with probability `p` and scales the rest by 1 / (1 - p). Each call makes
/// one mask per run, which all uses of its result share.
template <AnyExpression A>
auto dropout(const A& a, double p, const Rng& rng) {
  detail::check_probability(p);
  const detail::ArgumentLeaf<typename A::value_type> key{detail::Internals::next_call(rng)};
  return detail::write_op<detail::WrittenOp::dropout>({}, a, key, p);
}

// Functions with f(0) != 0: the result is dense, but `exp(S).mask(S)` touches only stored entries.

/// The exponential.
template <AnyExpression A>
auto exp(const A& a) {
  return detail::write_map<detail::Function::exp>(a);
}

/// The natural logarithm.
template <AnyExpression A>
auto log(const A& a) {
  return detail::write_map<detail::Function::log>(a);
}

/// 1 / sqrt(a).
template <AnyExpression A>
auto rsqrt(const A& a) {
  return detail::write_map<detail::Function::rsqrt>(a);
}

/// 1 / (1 + exp(-a)).
template <AnyExpression A>
auto sigmoid(const A& a) {
  return detail::write_map<detail::Function::sigmoid>(a);
}

// The public functions of functions.def, which says what each computes. The last parameter lets a
// user's function of the same name keep working.

#define DSL_OF_ARITY_1(name)                             \
  template <AnyExpression A>                             \
  auto name(const A& a, detail::YieldsToUsers auto...) { \
    return detail::write_map<detail::Function::name>(a); \
  }
#define DSL_OF_ARITY_2(name)                                         \
  template <class A, detail::Mixable<A> B>                           \
  auto name(const A& a, const B& b, detail::YieldsToUsers auto...) { \
    return detail::write_map<detail::Function::name>(a, b);          \
  }
#define DSL_OF_ARITY_3(name)                                                     \
  template <class A, class B, detail::Mixable<A, B> C>                           \
  auto name(const A& a, const B& b, const C& c, detail::YieldsToUsers auto...) { \
    return detail::write_map<detail::Function::name>(a, b, c);                   \
  }
#define DSL_PUBLIC_FUNCTION(name, operands, ...) DSL_OF_ARITY_##operands(name)
#define DSL_FUNCTION(...)
#include "dsl/detail/functions.def"
#undef DSL_FUNCTION
#undef DSL_OF_ARITY_1
#undef DSL_OF_ARITY_2
#undef DSL_OF_ARITY_3

}  // namespace dsl
