// A product of pivots that neither overflows nor underflows midway, for determinants.
#pragma once

#include "codegen/prelude/math.hpp"

namespace dsl::detail::prelude {

// Of a power of two that is not subnormal.
template <class V>
inline V exponent_of_power(V power) {
  using Format = math::Format<V>;
  const V whole = math::splat<V>(static_cast<double>(1ULL << Format::mantissa_bits));
  const auto biased = math::bits_of(power) >> Format::mantissa_bits | math::bits_of(whole);
  return __builtin_bit_cast(V, biased) - whole - math::splat<V>(Format::exponent_bias);
}

// The exponent by which to scale a row with this largest magnitude before elimination. Rows that
// are alike keep multipliers from underflowing, and halfway up the range leaves room on both sides.
template <class V>
inline V row_exponent(V largest) {
  constexpr int bias = math::Format<V>::exponent_bias, halfway = bias / 2;
  return math::minimum(math::splat<V>(halfway) - exponent_of_power(math::binade(largest)),
                       math::splat<V>(bias));
}

template <class V>
struct WideProduct {
  void multiply(V factor) {
    const V unit = math::binade(factor), product = fraction * (factor / unit);
    const V carry = math::binade(product);
    fraction = product / carry;
    exponent += exponent_of_power(unit) + exponent_of_power(carry);
  }

  V value() const {
    const V most = math::splat<V>(2 * (math::Format<V>::exponent_bias - 1));
    const V bounded = math::maximum(math::minimum(exponent, most), -most);
    const V half = math::floor(bounded / 2);
    return fraction * math::power_of_two(half) * math::power_of_two(bounded - half);
  }

  V fraction = math::splat<V>(1);
  V exponent = {};
};

}  // namespace dsl::detail::prelude
