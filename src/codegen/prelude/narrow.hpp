// The 16-bit storage types, and their conversions from and to `float` and SIMD vectors of it.
#pragma once

#include "codegen/prelude/math.hpp"

namespace dsl::detail::prelude {

// `Mantissa` is the number of stored fraction bits: 7 for bfloat16, and 10 for half.
template <int Mantissa, class V>
inline V from_16_bits(math::Bits<V> bits) {
  if constexpr (Mantissa == 7) {
    return __builtin_bit_cast(V, bits << 16);
  } else {
    const math::Bits<V> rest = (bits & 0x7fff) << 13, exponent = bits & 0x7c00;
    // A subnormal gets a leading 1, which is then taken away. No `float` here is subnormal.
    const V small = __builtin_bit_cast(V, rest + (113U << 23)) - math::splat<V>(0x1p-14);
    const V large =
        __builtin_bit_cast(V, exponent == 0x7c00 ? rest | 0x7f800000 : rest + (112U << 23));
    const V magnitude = exponent == 0 ? small : large;
    return __builtin_bit_cast(V, math::bits_of(magnitude) | (bits & 0x8000) << 16);
  }
}

// To nearest even: adding just under half a unit, and 1 more for an odd number, carries if it
// should. The bits are those of a `float` that is not NaN.
template <class Bits>
inline Bits nearest_bfloat16(Bits bits) {
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

template <int Mantissa, class V>
inline math::Bits<V> to_16_bits(V x) {
  const math::Bits<V> bits = math::bits_of(x);
  if constexpr (Mantissa == 7) {
    return x != x ? bits >> 16 | 0x40 : nearest_bfloat16(bits);
  } else {
    const V size = math::abs(x), aligner = math::splat<V>(0.5);
    const math::Bits<V> rest = math::bits_of(size);
    const math::Bits<V> normal = (rest + 0xfff + (rest >> 13 & 1) - (112U << 23)) >> 13;
    const math::Bits<V> subnormal = math::bits_of(size + aligner) - math::bits_of(aligner);
    const math::Bits<V> finite = size < math::splat<V>(0x1p-14) ? subnormal : normal;
    const math::Bits<V> unbounded = x != x ? (rest >> 13 & 0x3ff) | 0x7e00 : (rest & 0) | 0x7c00;
    return (size < math::splat<V>(65520) ? finite : unbounded) | (bits >> 16 & 0x8000);
  }
}

// A `float` that rounds to the same 16 bits as `x`. It keeps 12 bits of the fraction, of which the
// last is set if any were dropped, so that rounding twice cannot make a tie.
inline float rounded_to_odd(double x) {
  constexpr unsigned long long last_kept = 1ULL << 40;
  const unsigned long long bits = math::bits_of(x), dropped = bits & (last_kept - 1);
  return static_cast<float>(
      __builtin_bit_cast(double, (bits - dropped) | (dropped != 0 ? last_kept : 0)));
}

// An element in memory. Reading it gives a `float`, and writing it rounds.
template <int Mantissa>
struct Narrow {
  Narrow() = default;
  explicit Narrow(float x) : bits(static_cast<unsigned short>(to_16_bits<Mantissa>(x))) {}
  template <class Number>
  explicit Narrow(Number x) : Narrow(rounded_to_odd(static_cast<double>(x))) {}

  Narrow& operator=(float x) {
    bits = Narrow(x).bits;
    return *this;
  }
  operator float() const { return from_16_bits<Mantissa, float>(bits); }

  unsigned short bits;
};

using BFloat16 = Narrow<7>;
using Half = Narrow<10>;

namespace math {

// The nearest 16-bit number, still as a V.
template <int Mantissa, class V>
inline V narrowed(V a) {
  if constexpr (is_single<V>) {
    return from_16_bits<Mantissa, V>(to_16_bits<Mantissa>(a));
  } else {
    return lane_by_lane(a, a, a,
                        [](double x, double, double) -> double { return Narrow<Mantissa>(x); });
  }
}

}  // namespace math
}  // namespace dsl::detail::prelude
