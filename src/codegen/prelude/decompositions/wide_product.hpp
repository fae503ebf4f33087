// Scalings, and a product of pivots, with which a determinant neither overflows nor underflows
// midway.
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

// Columns are scaled likewise, by the least exponent that their elements allow, or this if all are
// 0.
template <class V>
inline V most_column_exponent() {
  return math::splat<V>(2 * math::Format<V>::exponent_bias);
}

template <class V>
inline V column_exponent_allowed_by(V element, V of_row) {
  constexpr int halfway = math::Format<V>::exponent_bias / 2;
  const V room = math::splat<V>(halfway) - exponent_of_power(math::binade(element)) - of_row;
  return element != 0 ? room : most_column_exponent<V>();
}

// In two steps, as the power itself may be out of range.
template <class V>
inline V times_power_of_two(V x, V exponent) {
  const V most = math::splat<V>(2 * (math::Format<V>::exponent_bias - 1));
  const V bounded = math::maximum(math::minimum(exponent, most), -most);
  const V half = math::floor(bounded / 2);
  return x * math::power_of_two(half) * math::power_of_two(bounded - half);
}

template <class V>
struct WideProduct {
  void multiply(V factor) {
    const V unit = math::binade(factor), product = fraction * (factor / unit);
    const V carry = math::binade(product);
    fraction = product / carry;
    exponent += exponent_of_power(unit) + exponent_of_power(carry);
  }

  V value() const { return times_power_of_two(fraction, exponent); }

  V fraction = math::splat<V>(1);
  V exponent = {};
};

}  // namespace dsl::detail::prelude
