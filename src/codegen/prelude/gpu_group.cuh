// A warp or sub-warp that works on one row, and the slices of that row which its threads hold.
// Every loop around a shuffle has the same trip count for the whole group.
#pragma once

#include "codegen/prelude/combiners.hpp"

namespace dsl::detail::prelude {

// Promises that all groups of a warp take the same branches, which makes their shuffles cheaper.
inline constexpr bool in_step = true;

template <int G, bool InStep = false>
struct Group {
  static constexpr int size = G;

  static int lane() { return threadIdx.x % G; }
  static bool leads() { return lane() == 0; }
  static unsigned mask() { return InStep ? ~0U : (~0U >> (32 - G)) << (threadIdx.x % 32 / G * G); }

  static void sync() {
    if constexpr (G > 1) __syncwarp(mask());
  }

  template <class T>
  static T from_lane(T x, int source) {
    return __shfl_sync(mask(), x, source, G);
  }

  template <class T>
  static T from_partner(T x, int distance) {
    return __shfl_xor_sync(mask(), x, distance, G);
  }

  // Every thread gets the same result.
  template <class Op, class T>
  static T reduce(T x) {
#pragma unroll
    for (int distance = G / 2; distance > 0; distance /= 2)
      x = Op::combine(x, from_partner(x, distance));
    return x;
  }
};

template <class T, int N>
struct Slice {
  T& operator[](int n) { return at[n]; }
  const T& operator[](int n) const { return at[n]; }

  T at[N];
};

inline constexpr bool aligned = true;

// Positions `first` to `last`, of which each thread holds `Chunks` runs of `V`. Neighbouring
// threads hold neighbouring runs, so their loads coalesce.
template <class T, class Threads, int V, int Chunks>
struct Positions {
  static constexpr int count = V * Chunks;
  using Values = Slice<T, count>;
  template <class Stored>
  struct alignas(V * sizeof(Stored)) Run {
    Stored at[V];
  };

  long position(int n) const {
    return first + (n / V * Threads::size + Threads::lane()) * V + n % V;
  }
  bool live(int n) const { return position(n) < last; }

  template <class F>
  Values map(F function) const {
    Values x;
#pragma unroll
    for (int n = 0; n < count; ++n) x[n] = function(n);
    return x;
  }

  Values splat(T x) const {
    return map([&](int) { return x; });
  }

  template <class F>
  Values collect(F element) const {
    return map([&](int n) { return live(n) ? T(element(position(n))) : T(0); });
  }

  // Whether the run that starts at `n` can be moved in one instruction.
  template <bool Aligned, class Stored>
  bool whole_run(const Stored* array, int n) const {
    return V > 1 && live(n + V - 1) &&
           (Aligned || (unsigned long)(array + first) % sizeof(Run<Stored>) == 0);
  }

  // `Aligned` promises that runs are aligned and whole, which saves a test and a second path at
  // each load.
  template <bool Aligned = false, class Stored>
  Values load(const Stored* array) const {
    Values x;
#pragma unroll
    for (int n = 0; n < count; n += V) {
      Run<Stored> run;
      if (whole_run<Aligned>(array, n)) {
        run = *(const Run<Stored>*)(array + position(n));
      } else {
#pragma unroll
        for (int v = 0; v < V; ++v)
          run.at[v] = (V == 1 || !Aligned) && live(n + v) ? array[position(n + v)] : Stored();
      }
#pragma unroll
      for (int v = 0; v < V; ++v) x[n + v] = run.at[v];
    }
    return x;
  }

  template <bool Aligned = false, class Stored>
  void store(Stored* array, const Values& x) const {
#pragma unroll
    for (int n = 0; n < count; n += V) {
      Run<Stored> run;
#pragma unroll
      for (int v = 0; v < V; ++v) run.at[v] = x[n + v];
      if (whole_run<Aligned>(array, n)) {
        *(Run<Stored>*)(array + position(n)) = run;
      } else {
#pragma unroll
        for (int v = 0; v < V; ++v) {
          if ((V == 1 || !Aligned) && live(n + v)) array[position(n + v)] = run.at[v];
        }
      }
    }
  }

  template <class Stored>
  void scatter(Stored* array, long stride, const Values& x) const {
#pragma unroll
    for (int n = 0; n < count; ++n) {
      if (live(n)) array[position(n) * stride] = x[n];
    }
  }

  // Folds this thread's live values into `so_far`.
  template <class Op>
  T fold(T so_far, const Values& x) const {
#pragma unroll
    for (int n = 0; n < count; ++n) so_far = live(n) ? Op::combine(so_far, x[n]) : so_far;
    return so_far;
  }

  template <class Op>
  T reduce(const Values& x) const {
    return Threads::template reduce<Op>(fold<Op>(T(Op::identity), x));
  }

  long first, last;
};

// Combines one value from each thread of a block of whole warps. Thread 0 has the result.
template <class Op>
inline double reduce_block(double x) {
  __shared__ double of_warps[32];
  x = Group<32>::reduce<Op>(x);
  __syncthreads();  // an earlier call may still be reading
  if (Group<32>::leads()) of_warps[threadIdx.x / 32] = x;
  __syncthreads();
  for (unsigned warp = 1; threadIdx.x == 0 && warp < blockDim.x / 32; ++warp)
    x = Op::combine(x, of_warps[warp]);
  return x;
}

// The same for `count` values in memory, `stride` apart.
template <class Op, class T>
inline double reduce_records(const T* first, long count, long stride) {
  double x = Op::identity;
  for (long n = threadIdx.x; n < count; n += blockDim.x)
    x = Op::combine(x, double(first[n * stride]));
  return reduce_block<Op>(x);
}

}  // namespace dsl::detail::prelude
