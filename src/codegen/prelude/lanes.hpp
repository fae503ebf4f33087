// SIMD loops. A loop's body is written once, over a `lanes` object that is a whole vector, the
// first lanes of one, or a single element.
#pragma once

#include "codegen/prelude/narrow_vectors.hpp"

namespace dsl::detail::prelude {

#if defined(__AVX512F__)
inline constexpr int vector_bytes = 64;
#elif defined(__AVX2__)
inline constexpr int vector_bytes = 32;
#else
inline constexpr int vector_bytes = 16;
#endif

// A sanitizer cannot see through masked instructions, so it gets the portable loops.
#if defined(SPARSEFUSE_PORTABLE_LANES)
#elif defined(__AVX512F__)
#define SPARSEFUSE_MASKS_512
#elif defined(__AVX2__)
#define SPARSEFUSE_MASKS_256
#endif

template <class T, int Bytes = vector_bytes>
struct VectorOf {
  typedef T Aligned __attribute__((vector_size(Bytes)));
  typedef T Unaligned __attribute__((vector_size(Bytes), aligned(sizeof(T))));
};

template <class T>
using Vec = typename VectorOf<T>::Aligned;

template <class T>
inline constexpr int width = vector_bytes / sizeof(T);

// Room for `Count` values of one row, padded so that whole vectors can be put there.
template <class T, long Count>
struct RowBuffer {
  alignas(vector_bytes) T at[(Count + 15) / 16 * 16];
};

// The element that an index map names, or 0 for -1. A branch on that would often be mispredicted,
// so the address is selected by arithmetic.
template <class Stored>
inline Stored mapped(const Stored* array, long stride, long place) {
  static constexpr Stored zero = {};
  const auto at = (unsigned long)array + place * stride * sizeof(Stored);
  return *(const Stored*)(at ^ ((at ^ (unsigned long)&zero) & (place >> 63)));
}

template <class T>
struct OneLane {
  T splat(T x) const { return x; }
  template <class Stored>
  T load(const Stored* from) const {
    return *from;
  }
  template <class Stored>
  void store(Stored* to, T x) const {
    *to = x;
  }
  void stash(T* to, T x) const { *to = x; }
  T recall(const T* from) const { return *from; }
  template <class Stored>
  void scatter(Stored* to, long /*stride*/, T x) const {
    *to = x;
  }
  template <class F>
  T collect(F element) const {
    return element(0);
  }
  template <class Stored, class I>
  T gather(const Stored* from, const I* indices) const {
    return from[*indices];
  }
};

#if defined(SPARSEFUSE_MASKS_512) || defined(SPARSEFUSE_MASKS_256)
// A store that goes past the cache.
template <class V>
inline void stream(V* to, V x) {
#if defined(__clang__)
  __builtin_nontemporal_store(x, to);
#else
  __asm__("vmovntps %1, %0" : "=m"(*to) : "v"(x));
#endif
}

// For builtins whose parameter points to an element under one compiler, and a vector under another.
struct AnyPointer {
  template <class To>
  operator To*() const {
    return (To*)address;
  }
  const void* address;
};
#endif

// With `Whole`, all lanes are live. Otherwise the rest are never read from or written to memory.
template <class T, bool Whole>
struct Lanes {
  using V = Vec<T>;
  using Unaligned = typename VectorOf<T>::Unaligned;
  static constexpr bool single = sizeof(T) == 4;

  V splat(T x) const { return x - V{}; }

  V load(const T* from) const {
    if constexpr (!Whole) {
#if defined(SPARSEFUSE_MASKS_512)
      if constexpr (single) return __builtin_ia32_loadups512_mask(from, V{}, bit_mask());
      if constexpr (!single) return __builtin_ia32_loadupd512_mask(from, V{}, bit_mask());
#elif defined(SPARSEFUSE_MASKS_256)
      if constexpr (single) return __builtin_ia32_maskloadps256((const V*)from, lane_mask());
      if constexpr (!single) return __builtin_ia32_maskloadpd256((const V*)from, lane_mask());
#endif
      if (live != width<T>) return collect([&](int l) { return from[l]; });
    }
    return *(const Unaligned*)from;
  }

  template <int Mantissa>
  V load(const Narrow<Mantissa>* from) const {
    typename Packed<V>::Aligned bits = {};
    if (count() == width<T>) {
      bits = *(const typename Packed<V>::Unaligned*)from;
    } else {
#if defined(SPARSEFUSE_MASKS_512) && defined(__AVX512BW__) && defined(__AVX512VL__)
      bits = __builtin_ia32_loaddquhi256_mask(AnyPointer{from}, bits, bit_mask());
#else
#pragma GCC unroll 16
      for (int l = 0; l < width<T>; ++l) bits[l] = static_cast<short>(from[l < live ? l : 0].bits);
#endif
    }
    return unpacked<Mantissa, V>(bits);
  }

  template <int Mantissa>
  void store(Narrow<Mantissa>* to, V x, [[maybe_unused]] bool streams = false) const {
    const auto bits = packed<Mantissa>(x);
#if defined(SPARSEFUSE_MASKS_512) || defined(SPARSEFUSE_MASKS_256)
    if (Whole && streams) return stream((typename Packed<V>::Aligned*)to, bits);
#endif
    if (count() == width<T>) {
      *(typename Packed<V>::Unaligned*)to = bits;
    } else {
#if defined(SPARSEFUSE_MASKS_512) && defined(__AVX512BW__) && defined(__AVX512VL__)
      __builtin_ia32_storedquhi256_mask(AnyPointer{to}, bits, bit_mask());
#else
      for (int l = 0; l < live; ++l) to[l].bits = static_cast<unsigned short>(bits[l]);
#endif
    }
  }

  template <class Stored>
  V load(const Stored* from, long stride) const {
    return stride == 1 ? load(from) : collect([&](int l) { return from[l * stride]; });
  }

  void store(T* to, V x) const {
    if constexpr (!Whole) {
#if defined(SPARSEFUSE_MASKS_512)
      if constexpr (single) return __builtin_ia32_storeups512_mask(to, x, bit_mask());
      if constexpr (!single) return __builtin_ia32_storeupd512_mask(to, x, bit_mask());
#endif
      // In a few moves, as AVX2's masked store is slow on some processors.
      if (live != width<T>) {
        const T* from = (const T*)&x;
#pragma GCC unroll 4
        for (int run = width<T> / 2; run > 0; run /= 2) {
          if ((live & run) == 0) continue;
          __builtin_memcpy(to, from, run * sizeof(T));
          to += run, from += run;
        }
        return;
      }
    }
    stash(to, x);
  }

  // `to` is aligned to a vector if `streams`. A tile that streams ends with `end_streaming`.
  void store(T* to, V x, [[maybe_unused]] bool streams) const {
#if defined(SPARSEFUSE_MASKS_512) || defined(SPARSEFUSE_MASKS_256)
    if (Whole && streams) return stream((V*)to, x);
#endif
    store(to, x);
  }

  // Into a `RowBuffer`.
  void stash(T* to, V x) const { *(Unaligned*)to = x; }
  // What `stash` left. Unlike a masked load, this need not wait for the store to reach the cache.
  V recall(const T* from) const { return *(const Unaligned*)from; }

  template <class Stored>
  void scatter(Stored* to, long stride, V x) const {
    if constexpr (Whole) {
      if (stride == 1) return store(to, x);
    }
    for (int l = 0; l < count(); ++l) to[l * stride] = x[l];
  }

  // Idle lanes repeat the first. A rolled loop would build the vector in memory, stall on loading
  // it, and mispredict its own end.
  template <class F>
  V collect(F element) const {
    V x = {};
#pragma GCC unroll 16
    for (int l = 0; l < width<T>; ++l) x[l] = element(Whole || l < live ? l : 0);
    return x;
  }

  // The gather instructions are no faster than this, and far slower under some microcode.
  template <class Stored, class I>
  V gather(const Stored* from, const I* indices) const {
    return collect([&](int l) { return from[indices[l]]; });
  }

  // `x` in the live lanes and `other` in the rest.
  V live_or(V x, T other) const {
    if constexpr (Whole) {
      return x;
    } else {
      return lane_numbers() < splat(static_cast<T>(live)) ? x : splat(other);
    }
  }

  int count() const { return Whole ? width<T> : live; }
  unsigned bit_mask() const { return (1U << count()) - 1; }

  static V lane_numbers() {
    static constexpr T numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return *(const Unaligned*)numbers;
  }

  auto lane_mask() const {
    const auto mask = lane_numbers() < splat(static_cast<T>(live));
    if constexpr (single) return (typename VectorOf<int>::Aligned)mask;
    if constexpr (!single) return (typename VectorOf<long long>::Aligned)mask;
  }

  int live = width<T>;
};

inline void end_streaming([[maybe_unused]] bool streams) {
#if defined(SPARSEFUSE_MASKS_512) || defined(SPARSEFUSE_MASKS_256)
  if (streams) __builtin_ia32_sfence();
#endif
}

// Asks for element `at`, which need not exist, if column `c` starts a cache line. It goes to the
// second cache, which can wait for many more lines at once than the first.
template <class T>
inline void prefetch(const T* array, long at, long c = 0) {
  if (c * sizeof(T) % 64 != 0) return;
  __builtin_prefetch((const void*)((unsigned long)array + at * sizeof(T)), 0, 2);
  __asm__ volatile("");  // or GCC drops the calls of a function that only prefetches
}

// The same in a row that starts inside a line, and so ends a line later, as those of NumPy do.
template <class T>
inline void prefetch_unaligned(const T* array, long at, long c) {
  if (c == 0) prefetch(array, at);
  prefetch(array, at + long(64 / sizeof(T)) - 1, c);
}

// Asks for a later vector's worth of the elements that an index map names, of which `left` remain.
template <class T, class Stored, class I>
inline void prefetch_mapped(const Stored* array, long stride, const I* map, long left) {
  constexpr long lead = 96;
  if (lead + width<T> > left) return;
#pragma GCC unroll 16
  for (int l = 0; l < width<T>; ++l) prefetch(array, map[lead + l] * stride);
}

// Whole vectors, then one that is partly live.
template <class T, class Body>
inline void for_vectors(long count, Body body) {
  long at = 0;
  for (; at + width<T> <= count; at += width<T>) body(at, Lanes<T, true>{});
  if (at < count) body(at, Lanes<T, false>{static_cast<int>(count - at)});
}

// A number of features, of which a kernel is compiled for a range, or for just one.
template <long Least, long Most = Least>
struct Features {
  constexpr long count() const { return Least == Most ? Most : given; }
  long given = Most;
};

// The same for a row's features. A known number is unrolled, so that it can stay in registers.
template <class T, long Least, long Most, class Body>
inline void for_columns(Features<Least, Most> features, Body body) {
  constexpr int rest = Most % width<T>;
  if constexpr (Least != Most && Most <= width<T>) {
    body(0, Lanes<T, false>{static_cast<int>(features.count())});
  } else if constexpr (Least != Most) {
    for_vectors<T>(features.count(), body);
  } else {
    if constexpr (Most <= 8L * width<T>) {
#pragma GCC unroll 8
      for (long c = 0; c < Most - rest; c += width<T>) body(c, Lanes<T, true>{});
    } else {
      for (long c = 0; c < Most - rest; c += width<T>) body(c, Lanes<T, true>{});
    }
    if constexpr (rest > 0) body(Most - rest, Lanes<T, false>{rest});
  }
}

// For a short body that runs for each entry. An unknown number is unrolled too, and the branches on
// it go the same way every time.
template <class T, long Least, long Most, class Body>
inline void for_columns_unrolled(Features<Least, Most> features, Body body) {
  if constexpr (Least == Most || Most <= width<T>) {
    for_columns<T>(features, body);
  } else {
    constexpr long block = Most < 8L * width<T> ? Most : 8L * width<T>;
    const long whole = features.count() / width<T> * width<T>;
    for (long first = 0; first < (Most == block ? 1 : whole); first += block) {
#pragma GCC unroll 8
      for (long c = 0; c < block; c += width<T>) {
        if ((Most > block || c + width<T> > Least) && first + c >= whole) break;
        body(first + c, Lanes<T, true>{});
      }
    }
    if (whole < features.count())
      body(whole, Lanes<T, false>{static_cast<int>(features.count() - whole)});
  }
}

// One copy of the body, for rows that are often shorter than a vector.
template <class T, class Body>
inline void for_masked_vectors(long count, Body body) {
  for (long at = 0; at < count; at += width<T>) {
    body(at, Lanes<T, false>{count - at < width<T> ? static_cast<int>(count - at) : width<T>});
  }
}

// A row's features, with one copy of a body so long that more would only slow the compiler.
template <class T, long Least, long Most, class Body>
inline void for_columns_rolled(Features<Least, Most> features, Body body) {
  if constexpr (Least == Most && Most % width<T> == 0) {
#pragma GCC unroll 1
    for (long c = 0; c < Most; c += width<T>) body(c, Lanes<T, true>{});
  } else {
    for_columns<T>(features, body);
  }
}

// Shorter rows are done in single elements, and then need no sum across lanes.
template <class T>
inline constexpr int shortest_vector_row = width<T> < 8 ? 8 : width<T>;

// Whole vectors, then single elements: for light work on gathered values, where a few scalar
// steps beat one masked gather.
template <class T, class Body>
inline void for_vectors_then_elements(long count, Body body) {
  long at = 0;
  if (count >= shortest_vector_row<T>) {
    for (; at + width<T> <= count; at += width<T>) body(at, Lanes<T, true>{});
  }
#pragma GCC unroll 8
  for (int step = 0; step < shortest_vector_row<T> - 1; ++step) {
    if (at + step >= count) break;
    body(at + step, OneLane<T>{});
  }
}

// A whole vector that reaches past the end of its row, so that only its first lanes count.
template <class T>
struct LanesPastRow : Lanes<T, true> {
  Vec<T> live_or(Vec<T> x, T other) const {
    return this->lane_numbers() < this->splat(static_cast<T>(in_row)) ? x : this->splat(other);
  }
  int in_row;
};

template <class T>
inline constexpr int group_of_entries = width<T> < 8 ? 8 : width<T>;

// For light sums of gathered values. With `reads_past`, the end of the row is one whole group,
// whose spare lanes hold the next row's entries, so short rows take no branch on their lengths.
// Otherwise the branches keep few gathers in flight, so `later(e)` asks for those of a later entry.
template <class T, class Ahead, class Later, class Body>
inline void for_groups(long count, bool reads_past, Ahead ahead, Later later, Body body) {
  constexpr int group = group_of_entries<T>;
  long at = 0;
  for (; at + group < count; at += group) {
    ahead(at);
#pragma GCC unroll 4
    for (int lane = 0; lane < group; lane += width<T>) body(at + lane, Lanes<T, true>{});
  }
  ahead(at);
  if (reads_past) {
#pragma GCC unroll 4
    for (int lane = 0; lane < group; lane += width<T>)
      body(at + lane, LanesPastRow<T>{{}, static_cast<int>(count - at - lane)});
  } else {
    for (; at < count; ++at) later(at), body(at, OneLane<T>{});
  }
}

}  // namespace dsl::detail::prelude
