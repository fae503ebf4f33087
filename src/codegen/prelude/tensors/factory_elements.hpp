// The elements of new tensors. They use only operations that IEEE 754 defines, and fuse none, so
// every device gives the same bits.
#pragma once

#include "codegen/prelude/math.hpp"

namespace dsl::detail::prelude {

// Uniform in [-1, 1). `T` may be a 16-bit type.
template <class T>
inline T uniform_element(unsigned long long key, long index) {
  using Computed = decltype(+T{});
  constexpr int digits = math::Format<Computed>::mantissa_bits + 1;
  constexpr Computed unit = Computed{2} / static_cast<Computed>(1L << digits);
  const auto steps = static_cast<long>(math::random_bits(key, index) >> (64 - digits));
  T element(static_cast<Computed>(steps) * unit - 1);
  // Rounding to 16 bits must not reach 1.
  if constexpr (sizeof(T) == 2) element.bits -= element == 1 ? 1 : 0;
  return element;
}

// 1/N + z/(N+2) + z^2/(N+4) + ...
template <int N>
inline double odd_reciprocal_series(double z) {
  if constexpr (N > 21) {
    return 0;
  } else {
    return 1.0 / N + z * odd_reciprocal_series<N + 2>(z);
  }
}

// 1/N! - z/(N+2)! + ...
template <int N>
inline double odd_factorial_series(double z) {
  if constexpr (N > 21) {
    return 0;
  } else {
    constexpr double coefficient = 1 / math::factorial(N);
    return coefficient - z * odd_factorial_series<N + 2>(z);
  }
}

// Of a normal number, which is 2^n * m with m between sqrt(1/2) and sqrt(2).
inline double unfused_log(double x) {
  const auto n = static_cast<long>(math::bits_of(x) - math::bits_of(0.70710678118654752)) >> 52;
  const auto m = __builtin_bit_cast(double, math::bits_of(x) - n * (1ULL << 52));
  const double s = (m - 1) / (m + 1);
  return static_cast<double>(n) * 0.69314718055994531 + 2 * s * odd_reciprocal_series<1>(s * s);
}

// cos(pi * x), for x between 0 and 1.
inline double unfused_cos_pi(double x) {
  const double angle = (0.5 - x) * 3.14159265358979324;
  return angle * odd_factorial_series<1>(angle * angle);
}

// Standard normal, by the transform of Box and Muller (1958).
inline double normal_element(unsigned long long key, long index) {
  const auto in_open_unit_interval = [key](long position) {
    return (static_cast<double>(math::random_bits(key, position) >> 12) + 0.5) * 0x1p-52;
  };
  const double radius = math::sqrt(-2 * unfused_log(in_open_unit_interval(2 * index)));
  return radius * unfused_cos_pi(in_open_unit_interval(2 * index + 1));
}

}  // namespace dsl::detail::prelude
