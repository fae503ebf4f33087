// Small matrices on a GPU. A group of threads takes a matrix, each thread holds a row in registers,
// and rows meet through shuffles. graph/factorizations.hpp says what each function computes.
#pragma once

#include "codegen/blocks/gpu_abi.hpp"
#include "codegen/blocks/gpu_group.cuh"

namespace dsl::detail::blocks {

// One thread's row. What threads past the last row hold is never used.
template <class T, int M, int N>
struct Small : Slice<T, N> {};

template <class T, int N>
struct CholeskyFactor : Small<T, N, N> {
  int code;
};

template <class T, int N>
struct LuFactor {
  Small<T, N, N> lu;
  T source_row;
  int code;
};

template <class T, class Threads>
class Matrices {
 public:
  explicit Matrices(const GpuWork& work)
      : next_((long(blockIdx.x) * blockDim.x + threadIdx.x) / Threads::size), last_(work.items) {}
  bool more() const { return next_ < last_; }
  void advance() { next_ += long(gridDim.x) * blockDim.x / Threads::size; }

  template <int M, int N, class F>
  static Small<T, M, N> map(F element) {
    Small<T, M, N> x;
#pragma unroll
    for (int j = 0; j < N; ++j) x[j] = element(j);
    return x;
  }

  template <int M, int N>
  Small<T, M, N> load(const GpuOperand& from) const {
    return map<M, N>([&](int j) { return row() < M ? element(from, row(), j) : T(0); });
  }

  template <int M, int N>
  static Small<T, M, N> from_host(const GpuOperand& from) {
    return map<M, N>([&](int) { return T(from.number); });
  }

  template <int N>
  LuFactor<T, N> load_lu(const GpuOperand& from) const {
    const int i = row() < N ? row() : 0;
    return {map<N, N>([&](int j) { return element(from, j, i); }), element(from, N, i), 0};
  }

  template <int M, int N>
  void store(const GpuOperand& to, const Small<T, M, N>& x) const {
    if (row() >= M) return;
#pragma unroll
    for (int j = 0; j < N; ++j) element(to, row(), j) = x[j];
  }

  template <int N>
  void store(const GpuOperand& to, const LuFactor<T, N>& f) const {
    if (row() >= N) return;
#pragma unroll
    for (int j = 0; j < N; ++j) element(to, j, row()) = f.lu[j];
    element(to, N, row()) = f.source_row;
  }

  void store_codes(const GpuOperand& to, int code) const {
    if (Threads::leads()) ((int*)to.data)[next_] = code;
  }

  template <int M, int N, int K>
  static Small<T, M, K> product(const Small<T, M, N>& a, const Small<T, N, K>& b) {
    return map<M, K>([&](int c) {
      T sum = 0;
#pragma unroll
      for (int k = 0; k < N; ++k) sum = math::fma(a[k], Threads::from_lane(b[c], k), sum);
      return sum;
    });
  }

  template <int N>
  static CholeskyFactor<T, N> cholesky(Small<T, N, N> l) {
    int code = 0;
#pragma unroll
    for (int k = 0; k < N; ++k) {
      const T pivot = Threads::from_lane(l[k], k), root = math::sqrt(pivot);
      code = code == 0 && !(pivot > 0) ? k + 1 : code;
      l[k] = row() == k ? root : l[k] / root;
#pragma unroll
      for (int j = k + 1; j < N; ++j) l[j] = math::fma(-l[k], Threads::from_lane(l[k], j), l[j]);
    }
    return {unless(code != 0, map<N, N>([&](int j) { return j <= row() ? l[j] : T(0); })), code};
  }

  template <int N>
  static LuFactor<T, N> lu(Small<T, N, N> a) {
    int first_nan = N + 1, code = N + 1, source = row();
    T bad_pivot = 0;
#pragma unroll
    for (int j = N - 1; j >= 0; --j) first_nan = row() < N && a[j] != a[j] ? j + 1 : first_nan;
    first_nan = Threads::template reduce<Min>(first_nan);
#pragma unroll
    for (int k = 0; k < N; ++k) {
      const bool competes = row() >= k && row() < N;
      const T size = competes && a[k] == a[k] ? math::abs(a[k]) : T(-1),
              largest = Threads::template reduce<Peak>(size);
      const int chosen = Threads::template reduce<Min>(competes && size == largest ? row() : N);
      const int partner = row() == k ? chosen : row() == chosen ? k : row();
      source = Threads::from_lane(source, partner);
      a = map<N, N>([&](int j) { return Threads::from_lane(a[j], partner); });

      const T pivot = Threads::from_lane(a[k], k);
      if (code > N && !(math::abs(pivot) > 0)) code = k + 1, bad_pivot = pivot;
      if (row() > k) a[k] /= pivot;
#pragma unroll
      for (int j = k + 1; j < N; ++j) {
        const T above = Threads::from_lane(a[j], k);
        if (row() > k) a[j] = math::fma(-a[k], above, a[j]);
      }
    }
    const T logdet =
        first_nan > N && bad_pivot == 0 ? -math::infinity<T>() : math::not_a_number<T>();
    code = first_nan < code ? first_nan : code;
    return {a, code <= N && Threads::leads() ? logdet : T(source), code > N ? 0 : code};
  }

  template <bool Transposed, int N, int K>
  static Small<T, N, K> substitute(const Small<T, N, N>& l, const Small<T, N, K>& b) {
    if constexpr (Transposed) {
      return solved<false, false>(transposed(l), b);
    } else {
      return solved<true, false>(l, b);
    }
  }

  template <bool Transposed, int N, int K>
  static Small<T, N, K> lu_solve(const LuFactor<T, N>& f, const Small<T, N, K>& b) {
    const bool failed = has_failed(f);
    const int source = failed || row() >= N ? row() : int(f.source_row);
    if constexpr (Transposed) {
      int holder = row();
#pragma unroll
      for (int k = 0; k < N; ++k) holder = Threads::from_lane(source, k) == row() ? k : holder;
      const Small<T, N, N> t = transposed(f.lu);
      return unless(failed, rows_from(holder, solved<false, true>(t, solved<true, false>(t, b))));
    } else {
      return unless(failed,
                    solved<false, false>(f.lu, solved<true, true>(f.lu, rows_from(source, b))));
    }
  }

  template <int N>
  static Small<T, N, N> lu_inverse(const LuFactor<T, N>& f) {
    const auto permuted = map<N, N>([&](int j) { return f.source_row == T(j) ? T(1) : T(0); });
    return unless(has_failed(f), solved<false, false>(f.lu, solved<true, true>(f.lu, permuted)));
  }

  template <int N>
  static Small<T, 1, 1> lu_logdet(const LuFactor<T, N>& f) {
    T diagonal = 1;
#pragma unroll
    for (int k = 0; k < N; ++k) diagonal = row() == k ? f.lu[k] : diagonal;
    const T sum = Threads::template reduce<Sum>(math::log(math::abs(diagonal)));
    const T result = has_failed(f) ? f.source_row : sum;
    return map<1, 1>([&](int) { return result; });
  }

 private:
  static int row() { return Threads::lane(); }

  T& element(const GpuOperand& of, int i, int j) const {
    return ((T*)of.data)[next_ * of.batch + i * of.row + j * of.col];
  }

  template <int N>
  static bool has_failed(const LuFactor<T, N>& f) {
    return !(Threads::from_lane(f.source_row, 0) >= 0);
  }

  template <int M, int N>
  static Small<T, M, N> unless(bool failed, const Small<T, M, N>& x) {
    return map<M, N>([&](int j) { return failed ? math::not_a_number<T>() : x[j]; });
  }

  template <int M, int N>
  static Small<T, M, N> rows_from(int source, const Small<T, M, N>& x) {
    return map<M, N>([&](int j) { return Threads::from_lane(x[j], source); });
  }

  template <int N>
  static Small<T, N, N> transposed(const Small<T, N, N>& a) {
    return map<N, N>([&](int k) {
      T mine = 0;
#pragma unroll
      for (int j = 0; j < N; ++j) {
        const T x = Threads::from_lane(a[j], k);
        mine = row() == j ? x : mine;
      }
      return mine;
    });
  }

  // Substitution from the first row or the last, with that triangle of `t`.
  template <bool Forward, bool UnitDiagonal, int N, int K>
  static Small<T, N, K> solved(const Small<T, N, N>& t, Small<T, N, K> x) {
    T diagonal = 1;
#pragma unroll
    for (int k = 0; k < N && !UnitDiagonal; ++k) diagonal = row() == k ? t[k] : diagonal;
    // Rows take turns, so a division for each of many columns would keep the others waiting.
    const T reciprocal = 1 / diagonal;
#pragma unroll
    for (int step = 0; step < N; ++step) {
      const int k = Forward ? step : N - 1 - step;
#pragma unroll
      for (int c = 0; c < K; ++c) {
        if (!UnitDiagonal && row() == k) x[c] = K == 1 ? x[c] / diagonal : x[c] * reciprocal;
        const T known = Threads::from_lane(x[c], k);
        x[c] = (Forward ? row() > k : row() < k) ? math::fma(-t[k], known, x[c]) : x[c];
      }
    }
    return x;
  }

  long next_, last_;
};

}  // namespace dsl::detail::blocks
