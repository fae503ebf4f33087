// The two loops that pair a row with the rows that its entries name. `gathered(e, c, lanes)`
// gives columns c and on of the row that entry e names.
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
template <int Group, class T, class Count, class Gathered>
inline void dot_group(Count features, T* out, long e, const T* row, Gathered gathered) {
  Vec<T> sums[4] = {};
  for_columns_unrolled<T>(features, [&](long c, auto lanes) {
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
template <class T, class Count, class Gathered>
inline void dots(Count features, T* out, long count, const T* row, Gathered gathered) {
  long e = 0;
  for (; e + 4 <= count; e += 4) dot_group<4>(features, out, e, row, gathered);
  for (; e < count; ++e) dot_group<1>(features, out, e, row, gathered);
}

// Only a sum weighs its terms.
template <class Op, class V>
inline V with_term(V so_far, V weight, V term) {
  if constexpr (Op::identity == 0) return math::fma(weight, term, so_far);
  return Op::combine(so_far, term);
}

// Some columns of `accumulate`, from `first` on, held in registers. Where their number is not
// known, the branches on it go the same way for every entry.
template <class Op, long Least, long Most, class T, class Weight, class Gathered>
inline void accumulate_columns(Features<Least, Most> features, T* out, long first, long count,
                               Weight weight, Gathered gathered) {
  constexpr int surely_whole = Least / width<T>;
  constexpr int vectors = Least != Most && Most <= width<T> ? 0 : Most / width<T>;
  constexpr long run = 256;  // summing in runs keeps the rounding error small
  constexpr Lanes<T, true> all;
  const int whole = vectors == 0 ? 0 : static_cast<int>(features.count() / width<T>);
  const Lanes<T, false> rest{static_cast<int>(features.count() - whole * width<T>)};
  const long last = first + whole * width<T>;
  long e = 0;
  do {
    const bool adds = e > 0;
    Vec<T> sums[vectors + 1];
#pragma GCC unroll 9
    for (Vec<T>& sum : sums) sum = all.splat(T(Op::identity));
    for (const long end = e + run < count ? e + run : count; e < end; ++e) {
      const Vec<T> w = all.splat(weight(e));
#pragma GCC unroll 8
      for (long v = 0; v < vectors; ++v) {
        if (v >= surely_whole && v >= whole) break;
        sums[v] = with_term<Op>(sums[v], w, gathered(e, first + v * width<T>, all));
      }
      if (rest.live > 0) sums[vectors] = with_term<Op>(sums[vectors], w, gathered(e, last, rest));
    }
    const auto keep = [&](T* to, Vec<T> sum) {
      all.stash(to, adds ? Op::combine(all.recall(to), sum) : sum);
    };
#pragma GCC unroll 8
    for (long v = 0; v < vectors; ++v) {
      if (v >= surely_whole && v >= whole) break;
      keep(out + first + v * width<T>, sums[v]);
    }
    if (rest.live > 0) keep(out + last, sums[vectors]);
  } while (__builtin_expect(e < count, 0));
}

// out = the sum over entries of weight(e) times gathered row e, or the extreme of those rows.
template <class Op, long Least, long Most, class T, class Weight, class Gathered>
inline void accumulate(Features<Least, Most> features, T* out, long count, Weight weight,
                       Gathered gathered) {
  constexpr long block = 8L * width<T>;
  if constexpr (Least == 1 && Most > 8) {
    // In blocks of features, all but the last are one of these.
    if (features.count() == Most)
      return accumulate<Op>(Features<Most>(), out, count, weight, gathered);
    if (features.count() == Most / 2)
      return accumulate<Op>(Features<Most / 2>(), out, count, weight, gathered);
  }
  if constexpr (Most <= block) {
    accumulate_columns<Op>(features, out, 0, count, weight, gathered);
  } else if constexpr (Least == Most && Most <= 4 * block) {
    static_assert(Most % block == 0);
    // With `first` a constant, a row's vectors share one address register.
#pragma GCC unroll 4
    for (long first = 0; first < Most; first += block)
      accumulate_columns<Op>(Features<block>(), out, first, count, weight, gathered);
  } else {
    long first = 0;
    for (; first + block <= features.count(); first += block)
      accumulate_columns<Op>(Features<block>(), out, first, count, weight, gathered);
    if constexpr (Least != Most || Most % block != 0) {
      const Features<1, block - 1> rest{features.count() - first};
      if (rest.given > 0) accumulate_columns<Op>(rest, out, first, count, weight, gathered);
    }
  }
}

}  // namespace dsl::detail::prelude
