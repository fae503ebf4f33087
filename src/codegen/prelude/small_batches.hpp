// Moving small matrices between memory and vectors, each of which holds one element of several.
#pragma once

#include "codegen/prelude/abi.hpp"
#include "codegen/prelude/lanes.hpp"
#include "codegen/prelude/transposes.hpp"

namespace dsl::detail::prelude {

template <class T, int M, int N>
struct Small {
  Vec<T>& operator()(int i, int j) { return at[i * N + j]; }
  const Vec<T>& operator()(int i, int j) const { return at[i * N + j]; }
  const Vec<T>& operator[](int n) const { return at[n]; }

  Vec<T> at[M * N];
};

template <class T, int N>
struct CholeskyFactor : Small<T, N, N> {
  Vec<T> code;
};

// Rows that are a large power of two apart would compete for a few sets of the cache.
template <int N>
inline constexpr int padded = N % 16 == 0 ? N + 1 : N;

template <class T, int N>
struct LuFactor {
  auto failed() const { return !(source_rows[0] >= 0); }

  Small<T, N, padded<N>> lu;
  Vec<T> source_rows[N];
  Vec<T> code;
};

// As many members of a tile as there are lanes. Lanes past its end repeat the last.
template <class T>
class Members {
 public:
  using V = Vec<T>;
  static constexpr int lanes = width<T>;

  Members(const Tile& tile, bool factors)
      : first_(tile.first_row), last_(tile.last_row), factors_(factors) {}
  bool more() const { return first_ < last_; }
  void advance() {
    first_ += lanes;
    ahead_ = 0;
  }

  template <int M, int N>
  Small<T, M, N> load(const KernelOperand& from) {
    Small<T, M, N> x;
    if (is_packed<M, N>(from)) {
      const bool spreads = factors_ && ahead_ == 0 && M == N && N >= 4 && from.batch == M * N;
      if (spreads) ahead_ = (unsigned long)from.data + (first_ + lead<M * N>)*M * N * sizeof(T);
      for_runs<M * N>(from, [&](int n, T* const* members) {
        V run[lanes];
#pragma GCC unroll 16
        for (int l = 0; l < lanes; ++l) {
          if (!spreads) prefetch(members[0], lead<M * N> * from.batch + lanes * (n + l), l * lanes);
          run[l] = all.load(members[l] + n);
        }
        transpose_vectors(run);
#pragma GCC unroll 16
        for (int l = 0; l < lanes; ++l) x.at[n + l] = run[l];
      });
    } else {
      for_elements<M, N>(
          from, [&](int i, int j, T* const* members, long at) { x(i, j) = gathered(members, at); });
    }
    return x;
  }

  template <int N>
  LuFactor<T, N> load_lu(const KernelOperand& from) const {
    LuFactor<T, N> f;
    for_elements<N + 1, N>(from, [&](int j, int i, T* const* members, long at) {
      (j < N ? f.lu(i, j) : f.source_rows[i]) = gathered(members, at);
    });
    return f;
  }

  template <int M, int N>
  void store(const KernelOperand& to, const Small<T, M, N>& x) const {
    if (!is_packed<M, N>(to)) {
      return for_elements<M, N>(
          to, [&](int i, int j, T* const* members, long at) { scatter(members, at, x(i, j)); });
    }
    const bool streams = to.streams;
    for_runs<M * N>(to, [&](int n, T* const* members) {
      V run[lanes];
#pragma GCC unroll 16
      for (int l = 0; l < lanes; ++l) run[l] = x.at[n + l];
      transpose_vectors(run);
#pragma GCC unroll 16
      for (int l = 0; l < lanes; ++l) {
        if (!streams) prefetch(members[0], lead<M * N> * to.batch + lanes * (n + l), l * lanes);
        all.store(members[l] + n, run[l], streams);
      }
    });
    if (first_ + lanes >= last_) end_streaming(streams);
  }

  template <int N>
  void store(const KernelOperand& to, const LuFactor<T, N>& f) const {
    for_elements<N + 1, N>(to, [&](int j, int i, T* const* members, long at) {
      scatter(members, at, j < N ? f.lu(i, j) : f.source_rows[i]);
    });
  }

  void store_codes(const KernelOperand& to, V code) const {
    for (int l = 0; l < lanes && first_ + l < last_; ++l)
      ((int*)to.data)[first_ + l] = int(code[l]);
  }

 protected:
  // Asks for a little of the next members. A factorization calls this once for each element of a
  // triangle, so that memory works while it computes.
  void fetch_ahead() {
    if (ahead_ == 0) return;
    for (int at = 0; at < 2 * vector_bytes; at += 64)
      __builtin_prefetch((const void*)(ahead_ + at), 0, 2);
    ahead_ += 2 * vector_bytes;
  }

 private:
  static constexpr Lanes<T, true> all = {};

  // How many members ahead memory is asked for: whole turns of the loop, and 4 KiB or more.
  template <int Count>
  static constexpr long lead = lanes * (1 + 4095L / (Count * vector_bytes));

  template <int M, int N>
  static bool is_packed(const KernelOperand& of) {
    return M * N >= lanes && (N == 1 || of.col == 1) && (M == 1 || of.row == N);
  }

  [[gnu::always_inline]] void locate(const KernelOperand& of, T** members) const {
#pragma GCC unroll 16
    for (int l = 0; l < lanes; ++l)
      members[l] = (T*)of.data + (first_ + l < last_ ? first_ + l : last_ - 1) * of.batch;
  }

  // Visits a vector's length of each packed member at a time. The last run may overlap another.
  template <int Count, class Visit>
  [[gnu::always_inline]] void for_runs(const KernelOperand& of, Visit visit) const {
    T* members[lanes];
    locate(of, members);
    for (int n = 0; Count >= lanes && n < Count; n += lanes)
      visit(n + lanes <= Count ? n : Count - lanes, members);
  }

  // Asks for the next members' elements on the way, since no prefetcher follows so many streams.
  template <int M, int N, class Visit>
  [[gnu::always_inline]] void for_elements(const KernelOperand& of, Visit visit) const {
    T* members[lanes];
    locate(of, members);
    const long row = of.row, col = of.col, ahead = lead<M * N> * of.batch;
    for (int i = 0; i < M; ++i) {
#pragma GCC unroll 4
      for (int j = 0; j < N; ++j) {
        prefetch(members[0], ahead + (i * N + j) * lanes);
        visit(i, j, members, i * row + j * col);
      }
    }
  }

  [[gnu::always_inline]] static V gathered(T* const* members, long at) {
    return Lanes<T, true>{}.collect([&](int l) { return members[l][at]; });
  }

  [[gnu::always_inline]] static void scatter(T* const* members, long at, V x) {
#pragma GCC unroll 16
    for (int l = 0; l < lanes; ++l) members[l][at] = x[l];
  }

  long first_, last_;
  bool factors_;  // whether the kernel has a factorization
  unsigned long ahead_ = 0;
};

}  // namespace dsl::detail::prelude
