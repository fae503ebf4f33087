// The two loops that pair a row with the rows that its entries name. `gathered(e, c, lanes)`
// gives columns c and on of the row that entry e names, and K is the width.
#pragma once

#include "codegen/prelude/reductions.hpp"

namespace dsl::detail::prelude {

// The sums of neighbouring lanes: those of `a`, then those of `b`.
template <class V>
inline V pair_sums(V a, V b) {
  constexpr int n = math::lanes_in<V>;
  if constexpr (n == 16) {
    return __builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28,
                                   30) +
           __builtin_shufflevector(a, b, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31);
  } else if constexpr (n == 8) {
    return __builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14) +
           __builtin_shufflevector(a, b, 1, 3, 5, 7, 9, 11, 13, 15);
  } else if constexpr (n == 4) {
    return __builtin_shufflevector(a, b, 0, 2, 4, 6) + __builtin_shufflevector(a, b, 1, 3, 5, 7);
  } else {
    return __builtin_shufflevector(a, b, 0, 2) + __builtin_shufflevector(a, b, 1, 3);
  }
}

template <class V>
inline V pair_sums_in_halves(V a, V b) {
  return __builtin_shufflevector(a, b, 0, 2, 8, 10, 4, 6, 12, 14) +
         __builtin_shufflevector(a, b, 1, 3, 9, 11, 5, 7, 13, 15);
}

// `Group` dot products at once, which keeps that many gathers in flight and shares the shuffles
// that sum their lanes.
template <long K, int Group, class T, class Gathered>
inline void dot_group(T* out, long e, const T* row, Gathered gathered) {
  Vec<T> sums[4] = {};
  for_columns<T, K>([&](long c, auto lanes) {
    const Vec<T> x = lanes.load(row + c);
#pragma GCC unroll 4
    for (int g = 0; g < Group; ++g) {
      sums[g] = math::fma(x, lanes.live_or(gathered(e + g, c, lanes), 0), sums[g]);
    }
  });
  if constexpr (Group == 1) {
    out[e] = across_lanes<Sum>(sums[0]);
  } else if constexpr (width<T> == 8 && sizeof(T) == 4) {
    // With AVX2, a shuffle across the two halves is slow, so that is left to the end.
    const Vec<T> all = pair_sums_in_halves(pair_sums_in_halves(sums[0], sums[1]),
                                           pair_sums_in_halves(sums[2], sums[3]));
    const auto four = __builtin_shufflevector(all, all, 0, 1, 2, 3) +
                      __builtin_shufflevector(all, all, 4, 5, 6, 7);
    __builtin_memcpy(out + e, &four, sizeof(four));
  } else {
    Vec<T> low = pair_sums(sums[0], sums[1]);
    const Vec<T> high = pair_sums(sums[2], sums[3]);
    if constexpr (width<T> >= 4) low = pair_sums(low, high);
    if constexpr (width<T> >= 8) low = pair_sums(low, low);
    if constexpr (width<T> >= 16) low = pair_sums(low, low);
    __builtin_memcpy(out + e, &low, (width<T> >= 4 ? 4 : 2) * sizeof(T));
    if constexpr (width<T> < 4) __builtin_memcpy(out + e + 2, &high, 2 * sizeof(T));
  }
}

// out[e] = the dot product of `row` and gathered row e.
template <long K, class T, class Gathered>
inline void dots(T* out, long count, const T* row, Gathered gathered) {
  long e = 0;
  for (; e + 4 <= count; e += 4) dot_group<K, 4>(out, e, row, gathered);
  for (; e < count; ++e) dot_group<K, 1>(out, e, row, gathered);
}

// Columns `first` to `first + W` of `accumulate`, held in registers.
template <long W, class T, class Weight, class Gathered>
inline void accumulate_columns(T* out, long first, long count, Weight weight, Gathered gathered) {
  constexpr int whole = W / width<T>, rest = W % width<T>, vectors = whole + (rest > 0 ? 1 : 0);
  constexpr long run = 256;  // summing in runs keeps the rounding error small
  constexpr Lanes<T, true> all;
  Vec<T> totals[vectors] = {};
  for (long start = 0; start < count; start += run) {
    const long end = start + run < count ? start + run : count;
    Vec<T> sums[vectors] = {};
    for (long e = start; e < end; ++e) {
      const Vec<T> w = all.splat(weight(e));
#pragma GCC unroll 8
      for (long v = 0; v < whole; ++v) {
        sums[v] = math::fma(w, gathered(e, first + v * width<T>, all), sums[v]);
      }
      if constexpr (rest > 0) {
        const Lanes<T, false> some{rest};
        sums[whole] = math::fma(w, gathered(e, first + W - rest, some), sums[whole]);
      }
    }
#pragma GCC unroll 8
    for (int v = 0; v < vectors; ++v) totals[v] += sums[v];
  }
#pragma GCC unroll 8
  for (long v = 0; v < vectors; ++v) all.stash(out + first + v * width<T>, totals[v]);
}

// out = the sum over entries of weight(e) times gathered row e.
template <long K, class T, class Weight, class Gathered>
inline void accumulate(T* out, long count, Weight weight, Gathered gathered) {
  constexpr long block = 8L * width<T>, rest = K % block;
  if constexpr (K / block > 4) {
    for (long first = 0; first + block <= K; first += block)
      accumulate_columns<block>(out, first, count, weight, gathered);
  } else if constexpr (K >= block) {
    // With `first` a constant, a row's vectors share one address register.
#pragma GCC unroll 4
    for (long first = 0; first + block <= K; first += block)
      accumulate_columns<block>(out, first, count, weight, gathered);
  }
  if constexpr (rest > 0) accumulate_columns<rest>(out, K - rest, count, weight, gathered);
}

}  // namespace dsl::detail::prelude
