// Small matrices on a GPU. A group of threads takes a matrix, and each thread holds a row in
// registers. graph/factorizations.hpp says what each function computes.
#pragma once

#include "codegen/prelude/gpu_tile.cuh"

namespace dsl::detail::prelude {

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

// No matrix has more than `Rows` rows or `Cols` columns.
template <class T, int Rows, int Cols>
class Matrices {
 public:
  explicit Matrices(const GpuWork& work)
      : matrix_((long(blockIdx.x) * blockDim.x + threadIdx.x) / Rows), count_(work.items) {}

  // A warp stays in step: its groups past the end repeat the last matrix, and store nothing.
  bool has_work() const { return __ballot_sync(Threads::mask(), stores()) != 0; }

  template <int M, int N, class F>
  static Small<T, M, N> map(F element) {
    Small<T, M, N> x;
#pragma unroll
    for (int j = 0; j < N; ++j) x[j] = element(j);
    return x;
  }

  template <int M, int N>
  Small<T, M, N> load(const GpuOperand& from) const {
    if (N == 1 || from.row == 1)
      return map<M, N>([&](int j) { return row() < M ? element(from, row(), j) : T(0); });
    tile_.refill(
        [&] { along_rows<M, N>([&](int i, int j) { tile_(i, j) = element(from, i, j); }); });
    return own_row<M, N>();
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
    if (N == 1 || to.row == 1) {
      Threads::sync();  // it may be written over what the other threads load
      if (!stores() || row() >= M) return;
#pragma unroll
      for (int j = 0; j < N; ++j) element(to, row(), j) = x[j];
    } else {
      tile_.hold_as_row(row(), x);
      if (stores()) along_rows<M, N>([&](int i, int j) { element(to, i, j) = tile_(i, j); });
    }
  }

  template <int N>
  void store(const GpuOperand& to, const LuFactor<T, N>& f) const {
    if (!stores() || row() >= N) return;
#pragma unroll
    for (int j = 0; j < N; ++j) element(to, j, row()) = f.lu[j];
    element(to, N, row()) = f.source_row;
  }

  void store_codes(const GpuOperand& to, int code) const {
    if (stores() && Threads::leads()) ((int*)to.data)[matrix_] = code;
  }

  template <int M, int N, int K>
  Small<T, M, K> product(const Small<T, M, N>& a, const Small<T, N, K>& b) const {
    tile_.hold_as_row(row(), b);
    auto sums = map<M, K>([](int) { return T(0); });
#pragma unroll
    for (int k = 0; k < N; ++k)
      sums = map<M, K>([&](int c) { return math::fma(a[k], tile_(k, c), sums[c]); });
    return sums;
  }

  template <int N>
  CholeskyFactor<T, N> cholesky(Small<T, N, N> l) const {
    int code = 0;
    Threads::sync();
#pragma unroll
    for (int k = 0; k < N; ++k) {
      const T pivot = Threads::from_lane(l[k], k), root = math::sqrt(pivot);
      code = code == 0 && !(pivot > 0) ? k + 1 : code;
      l[k] = row() == k ? root : quotient(row() > k && row() < N, l[k], root);
      tile_(k, row()) = l[k];
      Threads::sync();
#pragma unroll
      for (int j = k + 1; j < N; ++j) l[j] = math::fma(-l[k], tile_(k, j), l[j]);
    }
    return {unless(code != 0, map<N, N>([&](int j) { return j <= row() ? l[j] : T(0); })), code};
  }

  // Rows keep their threads, and only swap their places, until the end.
  template <int N>
  LuFactor<T, N> lu(Small<T, N, N> a) const {
    int first_nan = N + 1, code = N + 1, place = row();
    bool pivot_is_nan = false;
#pragma unroll
    for (int j = N - 1; j >= 0; --j) first_nan = row() < N && a[j] != a[j] ? j + 1 : first_nan;
    first_nan = Threads::template reduce<Min>(first_nan);
    Threads::sync();
#pragma unroll
    for (int k = 0; k < N; ++k) {
      const bool competes = place >= k && place < N;
      const int chosen = place_of_largest(competes && a[k] == a[k] ? math::abs(a[k]) : T(-1),
                                          competes ? place : N);
      place = place == chosen ? k : place == k ? chosen : place;
      if (place == k) {
#pragma unroll
        for (int j = k; j < N; ++j) tile_(k, j) = a[j];
      }
      Threads::sync();
      const T pivot = tile_(k, k);
      if (code > N && !(math::abs(pivot) > 0)) code = k + 1, pivot_is_nan = pivot != pivot;
      if (place > k && place < N) {
        a[k] /= pivot;
#pragma unroll
        for (int j = k + 1; j < N; ++j) a[j] = math::fma(-a[k], tile_(k, j), a[j]);
      }
    }
    const T logdet =
        first_nan > N && !pivot_is_nan ? -math::infinity<T>() : math::not_a_number<T>();
    code = first_nan < code ? first_nan : code;
    const T source = sent_to(place, Small<T, N, 1>{T(row())})[0];
    return {sent_to(place, a), code <= N && Threads::leads() ? logdet : source,
            code > N ? 0 : code};
  }

  template <bool Transposed, int N, int K>
  Small<T, N, K> substitute(const Small<T, N, N>& l, const Small<T, N, K>& b) const {
    return solved<Transposed, Transposed ? Triangle::upper : Triangle::lower>(l, b);
  }

  template <bool Transposed, int N, int K>
  Small<T, N, K> lu_solve(const LuFactor<T, N>& f, const Small<T, N, K>& b) const {
    const bool failed = has_failed(f);
    const int source = failed || row() >= N ? row() : int(f.source_row);
    if constexpr (Transposed) {
      return unless(failed,
                    sent_to(source, solved<true, Triangle::lower, Triangle::unit_upper>(f.lu, b)));
    } else {
      tile_.hold_as_row(row(), b);
      const auto permuted = map<N, K>([&](int c) { return tile_(source, c); });
      return unless(failed, solved<false, Triangle::unit_lower, Triangle::upper>(f.lu, permuted));
    }
  }

  template <int N>
  Small<T, N, N> lu_inverse(const LuFactor<T, N>& f) const {
    const int source = has_failed(f) ? 0 : int(f.source_row);
    // A tiny pivot's reciprocal may overflow, so it is kept as two factors.
    const T pivot = diagonal_of(f.lu), boost = math::abs(pivot) < T(0x1p-100) ? T(0x1p64) : T(1);
    const T scale = 1 / (pivot * boost);
    const auto scaled = [&](int k, T x) {
      const T part = x * Threads::from_lane(scale, k);
      return part * Threads::from_lane(boost, k);
    };
    tile_.hold_as_column(row(), f.lu);
    auto column = map<N, N>([&](int i) { return T(Threads::from_lane(source, i) == row()); });
    solve_column<Triangle::unit_lower>(column, scaled);
    solve_column<Triangle::upper>(column, scaled);
    return unless(has_failed(f), transposed<N, N>(column));
  }

  template <int N>
  static Small<T, 1, 1> lu_logdet(const LuFactor<T, N>& f) {
    const T sum = Threads::template reduce<Sum>(math::log(math::abs(diagonal_of(f.lu))));
    const T result = has_failed(f) ? f.source_row : sum;
    return map<1, 1>([&](int) { return result; });
  }

 protected:
  using Threads = Group<Rows, in_step>;

  enum class Triangle { lower, unit_lower, upper, unit_upper };
  static constexpr bool is_lower(Triangle t) { return t <= Triangle::unit_lower; }
  static constexpr bool is_unit(Triangle t) {
    return t == Triangle::unit_lower || t == Triangle::unit_upper;
  }

  static int row() { return Threads::lane(); }
  bool stores() const { return matrix_ < count_; }

  T& element(const GpuOperand& of, int i, int j) const {
    return ((T*)of.data)[(stores() ? matrix_ : count_ - 1) * of.batch + i * of.row + j * of.col];
  }

  // Calls `visit(i, j)` so that neighbouring threads get neighbours in a row, which coalesce.
  template <int M, int N, class Visit>
  static void along_rows(Visit visit) {
#pragma unroll
    for (unsigned first = 0; first < M * N; first += Rows) {
      const unsigned n = first + row();
      if (n < M * N) visit(n / N, n % N);
    }
  }

  template <int M, int N>
  Small<T, M, N> own_row() const {
    return map<M, N>([&](int j) { return row() < M ? tile_(row(), j) : T(0); });
  }

  // A division of 0, as idle threads hold, takes a slow path.
  static T quotient(bool wanted, T a, T b) { return (wanted ? a : b) / b; }

  // The first place among those with the largest size.
  static int place_of_largest(T size, int place) {
#pragma unroll
    for (int distance = Rows / 2; distance > 0; distance /= 2) {
      const T other_size = Threads::from_partner(size, distance);
      const int other_place = Threads::from_partner(place, distance);
      const bool yields = (other_size > size) | ((other_size == size) & (other_place < place));
      size = yields ? other_size : size;
      place = yields ? other_place : place;
    }
    return place;
  }

  template <int N>
  static T diagonal_of(const Small<T, N, N>& a) {
    T diagonal = 1;
#pragma unroll
    for (int k = 0; k < N; ++k) diagonal = row() == k ? a[k] : diagonal;
    return diagonal;
  }

  template <int N>
  static bool has_failed(const LuFactor<T, N>& f) {
    return !(Threads::from_lane(f.source_row, 0) >= 0);
  }

  template <int M, int N>
  static Small<T, M, N> unless(bool failed, const Small<T, M, N>& x) {
    return map<M, N>([&](int j) { return failed ? math::not_a_number<T>() : x[j]; });
  }

  // Each thread's row becomes the row `place`.
  template <int M, int N>
  Small<T, M, N> sent_to(int place, const Small<T, M, N>& x) const {
    tile_.hold_as_row(place, x);
    return own_row<M, N>();
  }

  template <int M, int N>
  Small<T, N, M> transposed(const Small<T, M, N>& x) const {
    tile_.hold_as_column(row(), x);
    return own_row<N, M>();
  }

  // Substitution with each of these triangles of `t`, or of its transpose, in turn.
  template <bool Transposed, Triangle... Parts, int N, int K>
  Small<T, N, K> solved(const Small<T, N, N>& t, Small<T, N, K> x) const {
    if constexpr (K > 1 && 4 * K >= N && K <= Rows) {  // enough columns to give a thread each
      Small<T, K, N> column = transposed(x);
      Transposed ? tile_.hold_as_row(row(), t) : tile_.hold_as_column(row(), t);
      const auto divided = [&](int k, T sum) { return quotient(row() < K, sum, tile_(k, k)); };
      (solve_column<Parts>(column, divided), ...);
      return transposed(column);
    } else {
      const Small<T, N, N> rows = Transposed ? transposed(t) : t;
      (solve_rows<Parts>(rows, x), ...);
      return x;
    }
  }

  // The tile holds the triangle's columns as its rows. `finish(k, x)` accounts for the diagonal.
  template <Triangle Part, int N, class Finish>
  void solve_column(Slice<T, N>& x, Finish finish) const {
#pragma unroll
    for (int step = 0; step < N; ++step) {
      const int k = is_lower(Part) ? step : N - 1 - step;
      if (!is_unit(Part)) x[k] = finish(k, x[k]);
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (is_lower(Part) ? i > k : i < k) x[i] = math::fma(-tile_(k, i), x[k], x[i]);
      }
    }
  }

  template <Triangle Part, int N, int K>
  static void solve_rows(const Small<T, N, N>& t, Small<T, N, K>& x) {
#pragma unroll
    for (int step = 0; step < N; ++step) {
      const int k = is_lower(Part) ? step : N - 1 - step;
#pragma unroll
      for (int c = 0; c < K; ++c) {
        if (!is_unit(Part) && row() == k) x[c] /= t[k];
        const T known = Threads::from_lane(x[c], k);
        x[c] = (is_lower(Part) ? row() > k : row() < k) ? math::fma(-t[k], known, x[c]) : x[c];
      }
    }
  }

  SharedTile<T, Threads, Cols> tile_;
  long matrix_, count_;
};

}  // namespace dsl::detail::prelude
