// Small matrices on a CPU. Each SIMD lane has a matrix of its own, so the scalar algorithms run as
// they are written. graph/factorizations.hpp says what each computes.
#pragma once

#include "codegen/prelude/small_batches.hpp"

namespace dsl::detail::prelude {

// Calls `body<W>(first)` on even runs of W columns. A row of one fits in registers, and N rows in
// the first cache.
template <int N, int K, class Body>
inline void for_column_runs(Body body) {
  constexpr int most = N * vector_bytes > 1024 ? 8 : 12;
  constexpr int runs = (K + most - 1) / most, even = (K + runs - 1) / runs, rest = K % even;
  for (int first = 0; first < K - rest; first += even) body.template operator()<even>(first);
  if constexpr (rest > 0) body.template operator()<rest>(K - rest);
}

template <class T>
class Matrices : public Members<T> {
 public:
  using Members<T>::Members;
  using V = Vec<T>;
  static constexpr int lanes = width<T>;

  template <int M, int N, class F>
  static Small<T, M, N> map(F element) {
    Small<T, M, N> x;
    for (int n = 0; n < M * N; ++n) x.at[n] = element(n);
    return x;
  }

  template <int M, int N, int K>
  static Small<T, M, K> product(const Small<T, M, N>& a, const Small<T, N, K>& b) {
    Small<T, M, K> c;
    for (int i = 0; i < M; ++i) {
      for_column_runs<N, K>([&]<int W>(int first) {
        V sums[W] = {};
        for (int k = 0; k < N; ++k) add_multiple(sums, a(i, k), &b(k, first));
#pragma GCC unroll 12
        for (int u = 0; u < W; ++u) c(i, first + u) = sums[u];
      });
    }
    return c;
  }

  template <int N>
  CholeskyFactor<T, N> cholesky(const Small<T, N, N>& a) {
    CholeskyFactor<T, N> l;
    V code = {};
    for (int j = 0; j < N; ++j) {
      // The column's sums are independent, so they overlap.
      for (int i = j; i < N; ++i) {
        this->fetch_ahead();
        V sum = a(i, j);
#pragma GCC unroll 4
        for (int k = 0; k < j; ++k) sum = math::fma(-l(i, k), l(j, k), sum);
        l(i, j) = sum;
      }
      code = (code == 0) & !(l(j, j) > 0) ? number(j + 1) : code;
      l(j, j) = math::sqrt(l(j, j));
      const V scale = 1 / l(j, j);
      for (int i = j + 1; i < N; ++i) {
        l(i, j) *= scale;
        l(j, i) = V{};
      }
    }
    l.code = code;
    spoil(l, code != 0);
    return l;
  }

  template <int N>
  LuFactor<T, N> lu(const Small<T, N, N>& a) {
    LuFactor<T, N> f;
    V first_nan = number(N + 1), code = first_nan, bad_pivot = {};
    for (int j = N - 1; j >= 0; --j) {
      f.source_rows[j] = number(j);
      auto holds_nan = a(0, j) != a(0, j);
      for (int i = 0; i < N; ++i) {
        f.lu(i, j) = a(i, j);
        holds_nan |= a(i, j) != a(i, j);
      }
      first_nan = holds_nan ? number(j + 1) : first_nan;
    }
    // A run of columns takes all earlier eliminations at once, in registers, and then its own.
    for_column_runs<N, N>([&]<int W>(int first) {
      for (int i = 1; first > 0 && i < N; ++i) {
        V sums[W];
#pragma GCC unroll 12
        for (int u = 0; u < W; ++u) sums[u] = f.lu(i, first + u);
        for (int k = 0; k < i && k < first; ++k) add_multiple(sums, -f.lu(i, k), &f.lu(k, first));
#pragma GCC unroll 12
        for (int u = 0; u < W; ++u) f.lu(i, first + u) = sums[u];
      }
      for (int k = first; k < first + W; ++k) {
        this->fetch_ahead();
        bring_up_pivot(f, k);
        const V pivot = f.lu(k, k);
        const auto fails_here = (code > N) & !(math::abs(pivot) > 0);
        code = fails_here ? number(k + 1) : code;
        bad_pivot = fails_here ? pivot : bad_pivot;
        for (int i = k + 1; i < N; ++i) {
          this->fetch_ahead();
          const V multiple = f.lu(i, k) /= pivot;
#pragma GCC unroll 4
          for (int j = k + 1; j < first + W; ++j)
            f.lu(i, j) = math::fma(-multiple, f.lu(k, j), f.lu(i, j));
        }
      }
    });
    const V logdet =
        (first_nan > N) & (bad_pivot == 0) ? -math::infinity<V>() : math::not_a_number<V>();
    code = first_nan < code ? first_nan : code;
    f.source_rows[0] = code > N ? f.source_rows[0] : logdet;
    f.code = code > N ? V{} : code;
    return f;
  }

  template <bool Transposed, int N, int K>
  static Small<T, N, K> substitute(const Small<T, N, N>& l, const Small<T, N, K>& b) {
    Small<T, N, K> x;
    solve_into<!Transposed, false, Transposed>(x, l, b);
    return x;
  }

  template <bool Transposed, int N, int K>
  static Small<T, N, K> lu_solve(const LuFactor<T, N>& f, const Small<T, N, K>& b) {
    Small<T, N, K> x;
    if constexpr (Transposed) {
      Small<T, N, K> y;
      solve_into<true, false, true>(y, f.lu, b);
      solve_into<false, true, true>(y, f.lu, y);
      for_source_rows<K>(f, [&](int i, int source, int c, int l) { x(source, c)[l] = y(i, c)[l]; });
    } else {
      for_source_rows<K>(f, [&](int i, int source, int c, int l) { x(i, c)[l] = b(source, c)[l]; });
      solve_into<true, true, false>(x, f.lu, x);
      solve_into<false, false, false>(x, f.lu, x);
    }
    spoil(x, f.failed());
    return x;
  }

  template <int N>
  static Small<T, N, N> lu_inverse(const LuFactor<T, N>& f) {
    Small<T, N, N> x;
    // A tiny pivot's reciprocal may overflow, so it is kept as two factors.
    V scales[N], boosts[N];
    for (int i = 0; i < N; ++i) {
      boosts[i] = math::abs(f.lu(i, i)) < T(0x1p-100) ? T(0x1p64) - V{} : number(1);
      scales[i] = 1 / (f.lu(i, i) * boosts[i]);
    }
    for_column_runs<N, N>([&]<int W>(int first) {
      Small<T, N, W> y;
      solve_run<true, false>(
          y, f.lu, [&](int i, int u) { return f.source_rows[i] == T(first + u) ? number(1) : V{}; },
          [](int, int, V sum) { return sum; });
      solve_run<false, false>(y, f.lu, y, [&](int i, int u, V sum) {
        return x(i, first + u) = sum * scales[i] * boosts[i];
      });
    });
    spoil(x, f.failed());
    return x;
  }

  template <int N>
  static Small<T, 1, 1> lu_logdet(const LuFactor<T, N>& f) {
    V sum = {};
    for (int k = 0; k < N; ++k) sum += math::log(math::abs(f.lu(k, k)));
    return {{f.failed() ? f.source_rows[0] : sum}};
  }

 private:
  static V number(int n) { return T(n) - V{}; }

  template <int W>
  [[gnu::always_inline]] static void add_multiple(V (&sums)[W], V factor, const V* row) {
#pragma GCC unroll 12
    for (int u = 0; u < W; ++u) sums[u] = math::fma(factor, row[u], sums[u]);
  }

  template <int M, int N, class Mask>
  static void spoil(Small<T, M, N>& x, Mask failed) {
    for (int l = 0; l < lanes; ++l) {
      for (int n = 0; failed[l] != 0 && n < M * N; ++n) x.at[n][l] = math::not_a_number<T>();
    }
  }

  template <int N>
  static void bring_up_pivot(LuFactor<T, N>& f, int k) {
    V largest = math::abs(f.lu(k, k)), row = number(k);
    for (int i = k + 1; i < N; ++i) {
      const auto larger = math::abs(f.lu(i, k)) > largest;
      largest = larger ? math::abs(f.lu(i, k)) : largest;
      row = larger ? number(i) : row;
    }
    if (N - k - 1 > lanes) {
      swap_with_rows<1, 1>(f.source_rows, k, row);
      swap_with_rows<N, padded<N>>(f.lu.at, k, row);
    } else {
      // With fewer rows than lanes, it is quicker to offer every row.
      for (int i = k + 1; i < N; ++i) {
        const auto chosen = row == T(i);
        swap_where(chosen, f.source_rows[k], f.source_rows[i]);
#pragma GCC unroll 8
        for (int j = 0; j < N; ++j) swap_where(chosen, f.lu(k, j), f.lu(i, j));
      }
    }
  }

  template <class Mask>
  [[gnu::always_inline]] static void swap_where(Mask chosen, V& a, V& b) {
    const V kept = a;
    a = chosen ? b : a;
    b = chosen ? kept : b;
  }

  // Swaps row k with `rows[l]` in each lane l.
  template <int N, int Stride>
  static void swap_with_rows(V* matrix, int k, V rows) {
    V* others[lanes];
#pragma GCC unroll 16
    for (int l = 0; l < lanes; ++l) others[l] = matrix + int(rows[l]) * Stride;
    for (int j = 0; j < N; ++j) {
      V own = matrix[k * Stride + j];
#pragma GCC unroll 16
      for (int l = 0; l < lanes; ++l) {
        own = Lanes<T, true>::lane_numbers() == T(l) ? others[l][j] : own;
      }
#pragma GCC unroll 16
      for (int l = 0; l < lanes; ++l) others[l][j][l] = matrix[k * Stride + j][l];
      matrix[k * Stride + j] = own;
    }
  }

  // Calls `copy(i, source, c, l)` for each element and lane. A failed lane keeps its rows in place.
  template <int K, int N, class Copy>
  static void for_source_rows(const LuFactor<T, N>& f, Copy copy) {
    for (int i = 0; i < N; ++i) {
      const V sources = f.failed() ? number(i) : f.source_rows[i];
      for (int l = 0; l < lanes; ++l) {
        for (int c = 0, source = int(sources[l]); c < K; ++c) copy(i, source, c, l);
      }
    }
  }

  // Substitution from the first row or the last, with a triangle of `t` or of its transpose.
  // `finish(i, u, sum)` accounts for the diagonal.
  template <bool Forward, bool Transposed, int N, int W, class Triangle, class Right, class Finish>
  static void solve_run(Small<T, N, W>& y, const Triangle& t, const Right& right, Finish finish) {
    for (int step = 0; step < N; ++step) {
      const int i = Forward ? step : N - 1 - step;
      V sums[W];
#pragma GCC unroll 12
      for (int u = 0; u < W; ++u) sums[u] = right(i, u);
      for (int done = 0; done < step; ++done) {
        const int k = Forward ? done : N - 1 - done;
        add_multiple(sums, -(Transposed ? t(k, i) : t(i, k)), &y(k, 0));
      }
#pragma GCC unroll 12
      for (int u = 0; u < W; ++u) y(i, u) = finish(i, u, sums[u]);
    }
  }

  template <bool Forward, bool UnitDiagonal, bool Transposed, int N, int K, class Triangle>
  static void solve_into(Small<T, N, K>& x, const Triangle& t, const Small<T, N, K>& b) {
    for_column_runs<N, K>([&]<int W>(int first) {
      Small<T, N, W> y;
      solve_run<Forward, Transposed>(
          y, t, [&](int i, int u) { return b(i, first + u); },
          [&](int i, int u, V sum) {
            return x(i, first + u) = UnitDiagonal ? sum : sum / t(i, i);
          });
    });
  }
};

}  // namespace dsl::detail::prelude
