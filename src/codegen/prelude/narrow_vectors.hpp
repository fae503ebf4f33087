// SIMD vectors of 16-bit elements, with the processor's own conversions where it has them.
#pragma once

#include "codegen/prelude/narrow.hpp"

namespace dsl::detail::prelude {

// The bits of as many narrow elements as the vector V has `float`s.
template <class V>
struct Packed {
  typedef short Aligned __attribute__((vector_size(sizeof(V) / 2)));
  typedef short Unaligned __attribute__((vector_size(sizeof(V) / 2), aligned(2), may_alias));
  typedef unsigned short Unsigned __attribute__((vector_size(sizeof(V) / 2)));
  typedef int Words __attribute__((vector_size(sizeof(V))));
};

// g++ 12 does a generic conversion in two halves.
template <class V>
inline math::Bits<V> zero_extended(typename Packed<V>::Aligned packed) {
  using Bits = math::Bits<V>;
#if defined(__AVX512F__) && __has_builtin(__builtin_ia32_pmovzxwd512_mask)
  if constexpr (sizeof(V) == 64)
    return (Bits)__builtin_ia32_pmovzxwd512_mask(packed, typename Packed<V>::Words{}, -1);
#elif defined(__AVX2__) && __has_builtin(__builtin_ia32_pmovzxwd256)
  if constexpr (sizeof(V) == 32) return (Bits)__builtin_ia32_pmovzxwd256(packed);
#endif
  return __builtin_convertvector((typename Packed<V>::Unsigned)packed, Bits);
}

template <int Mantissa, class V>
inline V unpacked(typename Packed<V>::Aligned packed) {
#if defined(__AVX512F__) && __has_builtin(__builtin_ia32_vcvtph2ps512_mask)
  if constexpr (Mantissa == 10 && sizeof(V) == 64)
    return __builtin_ia32_vcvtph2ps512_mask(packed, V{}, -1, 4);
#elif defined(__F16C__) && __has_builtin(__builtin_ia32_vcvtph2ps256)
  if constexpr (Mantissa == 10 && sizeof(V) == 32) return __builtin_ia32_vcvtph2ps256(packed);
#endif
#if defined(__AVX2__) && __has_builtin(__builtin_ia32_vbroadcastsi256)
  if constexpr (Mantissa == 7 && sizeof(V) == 32) {
    // The load fills both halves, so one shuffle does the work of an extension and a shift.
    typedef char Bytes __attribute__((vector_size(32)));
    typedef long long Pair __attribute__((vector_size(16)));
    constexpr Bytes places = {-1, -1, 0, 1, -1, -1, 2,  3,  -1, -1, 4,  5,  -1, -1, 6,  7,
                              -1, -1, 8, 9, -1, -1, 10, 11, -1, -1, 12, 13, -1, -1, 14, 15};
    return (V)__builtin_ia32_pshufb256((Bytes)__builtin_ia32_vbroadcastsi256((Pair)packed), places);
  }
#endif
  return from_16_bits<Mantissa, V>(zero_extended<V>(packed));
}

template <int Mantissa, class V>
inline typename Packed<V>::Aligned packed(V x) {
  using Result = typename Packed<V>::Aligned;
#if defined(__AVX512F__) && __has_builtin(__builtin_ia32_vcvtps2ph512_mask)
  if constexpr (Mantissa == 10 && sizeof(V) == 64)
    return __builtin_ia32_vcvtps2ph512_mask(x, 0, Result{}, -1);
#elif defined(__F16C__) && __has_builtin(__builtin_ia32_vcvtps2ph256)
  if constexpr (Mantissa == 10 && sizeof(V) == 32) return __builtin_ia32_vcvtps2ph256(x, 0);
#endif
#if defined(__AVX2__)
  if constexpr (Mantissa == 7 && sizeof(V) == 32) {
    // NaN is rare, and keeping it a NaN would be a third of the work.
    if (__builtin_expect(__builtin_ia32_movmskps256((V)(x != x)) == 0, 1)) {
      const auto words = (typename Packed<V>::Words)nearest_bfloat16(math::bits_of(x));
      return (Result)__builtin_ia32_packusdw128(__builtin_shufflevector(words, words, 0, 1, 2, 3),
                                                __builtin_shufflevector(words, words, 4, 5, 6, 7));
    }
  }
#endif
  return (Result) __builtin_convertvector(to_16_bits<Mantissa>(x), typename Packed<V>::Unsigned);
}

}  // namespace dsl::detail::prelude
