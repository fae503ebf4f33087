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
  return (Result) __builtin_convertvector(to_16_bits<Mantissa>(x), typename Packed<V>::Unsigned);
}

}  // namespace dsl::detail::prelude
