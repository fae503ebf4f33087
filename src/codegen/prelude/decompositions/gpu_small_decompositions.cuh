// Decompositions of small matrices on a GPU, where a group has a thread for each row and for each
// column. graph/ops/decompositions.hpp says what each computes.
#pragma once

#include "codegen/prelude/decompositions/decomposition_codes.hpp"
#include "codegen/prelude/decompositions/rotations.hpp"
#include "codegen/prelude/decompositions/wide_product.hpp"
#include "codegen/prelude/gpu_small_matrices.cuh"

namespace dsl::detail::prelude {

template <class Values, class Vectors = char, class RightVectors = char>
struct Decomposed : Values {
  Vectors vectors;
  RightVectors right_vectors;
  int code;
};

template <class T, int Rows, int Cols>
class Decompositions : public Matrices<T, Rows, Cols> {
  using Base = Matrices<T, Rows, Cols>;
  using Base::row;
  using Base::tile_;
  using Base::unless;
  using typename Base::Threads;

 public:
  using Base::Base;

  template <bool Vectors, int M, int N, int K = (M < N ? M : N)>
  Decomposed<Small<T, K, N>, Small<T, M, K>> qr(const Small<T, M, N>& a) const {
    Small<T, N, M> x = this->transposed(a);
    const int code = clear_unless_finite(x);
    const T unit = normalize(x, largest_of(x));
    Small<T, M, K> q = {};
    const Small<T, N, K> r = triangularize<Vectors, K>(x, q);
    const auto scaled = each<N, K>([&](int i) { return r[i] * unit; });
    return {unless(code != 0, this->transposed(scaled)), unless(code != 0, q), {}, code};
  }

  // Every thread takes the same steps with the tridiagonal matrix, and turns its own row of V.
  template <bool Vectors, int N>
  Decomposed<Small<T, N, 1>, Small<T, N, N>> eigh(const Small<T, N, N>& a) const {
    tile_.hold_as_row(row(), a);
    auto x = each<N, N>([&](int j) {
      return row() >= N ? T(0) : j <= row() ? a[j] : tile_(j, row());
    });
    int code = clear_unless_finite(x);
    const T unit = normalize(x, Threads::template reduce<Max>(largest_of(x)));
    auto v = each<N, N>([&](int j) { return T(j == row()); });
    Tridiagonal<T, N> t = tridiagonalize<Vectors>(x, v);
    const T left_over = t.diagonalize([&](int i, const Rotation<T>& by) {
      if constexpr (Vectors) by.turn(v[i], v[i + 1]);
    });
    sort_keys<true>(t.d, [&](int i, int j, bool where) {
      const T kept = v[i];
      if (Vectors && where) v[i] = v[j], v[j] = kept;
    });
    if (left_over != 0) code = not_converged;
    T own = 0;
#pragma unroll
    for (int i = 0; i < N; ++i) own = i == row() ? t.d[i] : own;
    return {unless(code != 0, Small<T, N, 1>{own * unit}), unless(code != 0, v), {}, code};
  }

  // Rotations make the columns orthogonal. Their QR then gives an orthonormal U at any rank.
  template <bool Vectors, int M, int N>
  Decomposed<Small<T, N, 1>, Small<T, M, N>, Small<T, N, N>> svd(const Small<T, M, N>& a) const {
    Small<T, N, M> x = this->transposed(a);
    int code = clear_unless_finite(x);
    const T unit = normalize(x, Threads::template reduce<Max>(largest_of(x)));
    auto v = each<N, N>([&](int j) { return T(j == row()); });
    bool turned = true;
    for (int sweep = 0; sweep < most_jacobi_sweeps && __ballot_sync(Threads::mask(), turned) != 0;
         ++sweep)
      turned = jacobi_sweep<Vectors>(x, v);
    if (Threads::template reduce<Max>(int(turned)) != 0) code = not_converged;

    const T own_unit = normalize(x, largest_of(x));
    T squares = 0;
#pragma unroll
    for (int i = 0; i < M; ++i) squares = math::fma(x[i], x[i], squares);
    const T size = math::sqrt(squares) * own_unit;
    const int place = descending_place<N>(size);
    Decomposed<Small<T, N, 1>, Small<T, M, N>, Small<T, N, N>> out = {
        unless(code != 0, this->sent_to(place, Small<T, N, 1>{size * unit})), {}, {}, code};
    if constexpr (Vectors) {
      triangularize<true, N>(this->sent_to(place, x), out.vectors);
      out.vectors = unless(code != 0, out.vectors);
      tile_.hold_as_column(place, v);
      out.right_vectors = unless(code != 0, this->template own_row<N, N>());
    }
    return out;
  }

  template <bool, int N>
  Decomposed<Small<T, 1, 1>> det(const Small<T, N, N>& a) const {
    auto x = each<N, N>([&](int j) { return row() < N ? a[j] : T(0); });
    const int code = clear_unless_finite(x);
    const T of_row = row_exponent(largest_of(x));
    WideProduct<T> product;
    product.exponent = -Threads::template reduce<Sum>(row() < N ? of_row : T(0));
#pragma unroll
    for (int j = 0; j < N; ++j) {
      const T of_column = Threads::template reduce<Min>(column_exponent_allowed_by(x[j], of_row));
      x[j] = times_power_of_two(x[j], of_row + of_column);
      product.exponent -= of_column;
    }
    const LuFactor<T, N> f = this->lu(x);
    T pivot = Base::diagonal_of(f.lu);
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const T source = Threads::from_lane(f.source_row, i);
      if (i < row() && source > f.source_row) pivot = -pivot;
    }
    for (int i = 0; i < N; ++i) product.multiply(Threads::from_lane(pivot, i));
    const bool singular = Threads::from_lane(f.source_row, 0) < 0;
    return {unless(code != 0, Small<T, 1, 1>{singular ? T(0) : product.value()}), {}, {}, code};
  }

 private:
  template <int M, int N, class F>
  static Small<T, M, N> each(F element) {
    return Base::template map<M, N>(element);
  }

  // Returns the matrix's code. Threads past its last row must hold zeros.
  template <int M, int N>
  static int clear_unless_finite(Small<T, M, N>& x) {
    T probe = 0;
#pragma unroll
    for (int j = 0; j < N; ++j) probe += x[j] * 0;
    const bool fails = Threads::template reduce<Sum>(probe) != 0;
    x = each<M, N>([&](int j) { return fails ? T(0) : x[j]; });
    return fails ? not_finite : 0;
  }

  template <int N>
  static T largest_of(const Slice<T, N>& x) {
    T largest = 0;
#pragma unroll
    for (int j = 0; j < N; ++j) largest = math::maximum(largest, math::abs(x[j]));
    return largest;
  }

  // Divides by the power of two that it returns.
  template <int N>
  static T normalize(Slice<T, N>& x, T largest) {
    const T unit = math::binade(largest), scale = 1 / unit;
#pragma unroll
    for (int j = 0; j < N; ++j) x[j] *= scale;
    return unit;
  }

  template <int N>
  static int descending_place(T size) {
    int place = 0;
    for (int j = 0; j < N; ++j) {
      const T other = Threads::from_lane(size, j);
      place += other > size || (other == size && j < row());
    }
    return row() < N ? place : row();
  }

  // Of row `k` of the tile, from `top` on.
  template <int M>
  Reflection<T> reflection_in_tile(int k, int top) const {
    T tail = 0;
#pragma unroll
    for (int i = 0; i < M; ++i) tail = i > top ? math::fma(tile_(k, i), tile_(k, i), tail) : tail;
    return {tile_(k, top), tail};
  }

  template <int M>
  T along_vector(const Reflection<T>& by, int k, int top, const Slice<T, M>& x) const {
    T sum = 0;
#pragma unroll
    for (int i = 0; i < M; ++i)
      sum = i >= top ? math::fma(i == top ? by.head : tile_(k, i), x[i], sum) : sum;
    return sum * by.factor;
  }

  template <int M>
  void reflect(const Reflection<T>& by, int k, int top, Slice<T, M>& x) const {
    const T multiple = -along_vector(by, k, top, x);
#pragma unroll
    for (int i = 0; i < M; ++i)
      x[i] = i >= top ? math::fma(multiple, i == top ? by.head : tile_(k, i), x[i]) : x[i];
  }

  template <int M>
  void share_as_row(int k, const Slice<T, M>& x) const {
    if (row() == k) {
#pragma unroll
      for (int i = 0; i < M; ++i) tile_(k, i) = x[i];
    }
    Threads::sync();
  }

  // Takes a column in each thread, and gives those of R, and the rows of Q. The tile keeps the
  // vectors of the reflections.
  template <bool Vectors, int K, int N, int M>
  Small<T, N, K> triangularize(Small<T, N, M> x, Small<T, M, K>& q) const {
    Small<T, N, K> r;
    T own_sign = 1;
    Threads::sync();
#pragma unroll
    for (int k = 0; k < K; ++k) {
      share_as_row(k, x);
      const Reflection<T> by = reflection_in_tile<M>(k, k);
      const T sign = math::with_sign_of(by.image, T(1));
      reflect(by, k, k, x);
      r[k] = row() < k ? T(0) : (row() == k ? by.image : x[k]) * sign;
      own_sign = row() == k ? sign : own_sign;
    }
    if constexpr (Vectors) {
      auto column = each<K, M>([&](int i) { return i == row() ? own_sign : T(0); });
#pragma unroll
      for (int k = K - 1; k >= 0; --k) reflect(reflection_in_tile<M>(k, k), k, k, column);
      q = this->transposed(column);
    }
    return r;
  }

  // Row k of the tile has the vector of step k, and beneath it the other vector of its update.
  template <bool Vectors, int N>
  Tridiagonal<T, N> tridiagonalize(Small<T, N, N> x, Small<T, N, N>& v) const {
    Tridiagonal<T, N> t;
    Threads::sync();
#pragma unroll
    for (int k = 0; k < N; ++k) {
      share_as_row(k, x);
      t.d[k] = tile_(k, k);
      if (k == N - 1) break;
      const Reflection<T> by = reflection_in_tile<N>(k, k + 1);
      t.e[k] = by.image;
      const auto vector = [&](int j) { return j == k + 1 ? by.head : tile_(k, j); };
      const bool takes_part = row() > k && row() < N;
      const T own = takes_part ? vector(row()) : T(0);
      const T image = takes_part ? along_vector(by, k, k + 1, x) : T(0);
      const T along = Threads::template reduce<Sum>(image * own) * by.factor / -2;
      const T w = math::fma(along, own, image);
      if (takes_part) tile_(row(), k) = w;
      Threads::sync();
#pragma unroll
      for (int j = 0; j < N; ++j) x[j] -= j > k ? own * tile_(j, k) + w * vector(j) : T(0);
      if constexpr (Vectors) reflect(by, k, k + 1, v);
      Threads::sync();
    }
    return t;
  }

  // In each round, the two threads of a pair find the same rotation, and each turns its column.
  template <bool Vectors, int N, int M>
  bool jacobi_sweep(Small<T, N, M>& x, Small<T, N, N>& v) const {
    bool turned = false;
    for (int round = 0; round < N; ++round) {
      const int partner = row() >= N ? row() : (round - row() + N) % N;
      tile_.hold_as_row(row(), x);
      T own = 0, other = 0, both = 0;
#pragma unroll
      for (int i = 0; i < M; ++i) {
        own = math::fma(x[i], x[i], own);
        other = math::fma(tile_(partner, i), tile_(partner, i), other);
        both = math::fma(x[i], tile_(partner, i), both);
      }
      const bool leads = row() < partner;
      const auto [c, s] = jacobi_rotation<M>(leads ? own : other, leads ? other : own,
                                             partner == row() ? T(0) : both);
      const Rotation<T> by = {c, leads ? s : -s};
      turned = turned || by.s != 0;
      x = each<N, M>([&](int i) { return math::fma(by.c, x[i], by.s * tile_(partner, i)); });
      if constexpr (Vectors) {
        tile_.hold_as_row(row(), v);
        v = each<N, N>([&](int i) { return math::fma(by.c, v[i], by.s * tile_(partner, i)); });
      }
    }
    return turned;
  }
};

}  // namespace dsl::detail::prelude
