// Decompositions of small matrices on a CPU, a matrix in each SIMD lane.
// graph/ops/decompositions.hpp says what each computes.
#pragma once

#include "codegen/prelude/decompositions/decomposition_codes.hpp"
#include "codegen/prelude/decompositions/rotations.hpp"
#include "codegen/prelude/decompositions/wide_product.hpp"
#include "codegen/prelude/small_matrices.hpp"

namespace dsl::detail::prelude {

template <class Values, class Vectors = char, class RightVectors = char>
struct Decomposed : Values {
  Vectors vectors;
  RightVectors right_vectors;
  decltype(+Values().at[0]) code;
};

template <class T>
class Decompositions : public Matrices<T> {
 public:
  using Matrices<T>::Matrices;
  using V = Vec<T>;

  template <bool Vectors, int M, int N, int K = (M < N ? M : N)>
  Decomposed<Small<T, K, N>, Small<T, M, K>> qr(const Small<T, M, N>& a) {
    Decomposed<Small<T, K, N>, Small<T, M, K>> out;
    out.code = code_of<M * N>(a.at);
    Columns<M, N> x;
    V units[N];
    for (int j = 0; j < N; ++j) {
      for (int i = 0; i < M; ++i) x[j][i] = out.code == 0 ? a(i, j) : V{};
      units[j] = normalize<M>(x[j]);
    }
    Reflection<V> reflections[K];
    triangularize(x, reflections);
    for (int i = 0; i < K; ++i) {
      const V sign = spoiled(out.code, sign_of(reflections[i].image)),
              zero = spoiled(out.code, V{});
      for (int j = 0; j < i; ++j) out(i, j) = zero;
      out(i, i) = reflections[i].image * sign * units[i];
      for (int j = i + 1; j < N; ++j) out(i, j) = x[j][i] * sign * units[j];
    }
    if constexpr (Vectors) multiply_reflections(x, reflections, out.code, out.vectors);
    return out;
  }

  template <bool Vectors, int N>
  Decomposed<Small<T, N, 1>, Small<T, N, N>> eigh(const Small<T, N, N>& a) {
    Decomposed<Small<T, N, 1>, Small<T, N, N>> out;
    Columns<N, N> x, v;
    V probe = {}, largest = {};
    for (int i = 0; i < N; ++i) {
      for (int j = 0; j <= i; ++j) {
        probe += a(i, j) * 0;
        largest = larger_size(largest, a(i, j));
      }
    }
    const V unit = math::binade(largest), scale = 1 / unit;
    for (int j = 0; j < N; ++j) {
      for (int i = j; i < N; ++i) x[j][i] = probe == 0 ? a(i, j) * scale : V{};
    }
    Tridiagonal<V, N> t;
    Reflection<V> reflections[N];
    tridiagonalize(x, reflections, t);
    if constexpr (Vectors) {
      set_identity(v);
      for (int k = N - 3; k >= 0; --k)
        reflect_columns(v, k + 1, k + 1, x[k], reflections[k].factor);
    }
    const V left_over = t.diagonalize([&](int i, const Rotation<V>& by) {
      if constexpr (Vectors) turn_columns<N>(by, v[i], v[i + 1]);
    });
    sort_keys<true>(t.d, [&](int i, int j, auto where) {
      if constexpr (Vectors) exchange_columns<N>(where, v[i], v[j]);
    });
    out.code = probe != 0 ? code(not_finite) : left_over != 0 ? code(not_converged) : V{};
    for (int i = 0; i < N; ++i) out(i, 0) = spoiled(out.code, t.d[i] * unit);
    if constexpr (Vectors) set_columns(v, out.code, out.vectors);
    return out;
  }

  // Rotations make the columns orthogonal. Their QR then gives an orthonormal U at any rank.
  template <bool Vectors, int M, int N>
  Decomposed<Small<T, N, 1>, Small<T, M, N>, Small<T, N, N>> svd(const Small<T, M, N>& a) {
    Decomposed<Small<T, N, 1>, Small<T, M, N>, Small<T, N, N>> out;
    out.code = code_of<M * N>(a.at);
    Columns<M, N> x;
    Columns<N, N> v;
    V largest = {}, sizes[N];
    for (int n = 0; n < M * N; ++n) largest = larger_size(largest, a[n]);
    const V unit = math::binade(largest), scale = 1 / unit;
    for (int j = 0; j < N; ++j) {
      for (int i = 0; i < M; ++i) x[j][i] = out.code == 0 ? a(i, j) * scale : V{};
    }
    if constexpr (Vectors) set_identity(v);
    V turned = code(1);
    for (int sweep = 0; sweep < most_jacobi_sweeps && in_any_lane(turned != 0); ++sweep)
      turned = jacobi_sweep<Vectors>(x, v);
    out.code = turned != 0 ? code(not_converged) : out.code;
    for (int j = 0; j < N; ++j) {
      const V own_unit = normalize<M>(x[j]);
      sizes[j] = math::sqrt(inner<M>(x[j], x[j], 0)) * own_unit;
    }
    sort_keys<false>(sizes, [&](int i, int j, auto where) {
      if constexpr (Vectors) exchange_columns<M>(where, x[i], x[j]);
      if constexpr (Vectors) exchange_columns<N>(where, v[i], v[j]);
    });
    for (int j = 0; j < N; ++j) out(j, 0) = spoiled(out.code, sizes[j] * unit);
    if constexpr (Vectors) {
      Reflection<V> reflections[N];
      triangularize(x, reflections);
      multiply_reflections(x, reflections, out.code, out.vectors);
      set_columns(v, out.code, out.right_vectors);
    }
    return out;
  }

  template <bool, int N>
  Decomposed<Small<T, 1, 1>> det(const Small<T, N, N>& a) {
    Decomposed<Small<T, 1, 1>> out;
    out.code = code_of<N * N>(a.at);
    Small<T, N, N> scaled;
    WideProduct<V> product;
    V of_rows[N];
    for (int i = 0; i < N; ++i) {
      V largest = {};
      for (int j = 0; j < N; ++j) largest = larger_size(largest, a(i, j));
      of_rows[i] = row_exponent(largest);
    }
    for (int j = 0; j < N; ++j) {
      V of_column = most_column_exponent<V>();
      for (int i = 0; i < N; ++i)
        of_column = math::minimum(of_column, column_exponent_allowed_by(a(i, j), of_rows[i]));
      for (int i = 0; i < N; ++i)
        scaled(i, j) = times_power_of_two(a(i, j), of_rows[i] + of_column);
      product.exponent -= of_rows[j] + of_column;
    }
    const LuFactor<T, N> f = this->lu(scaled);
    for (int i = 0; i < N; ++i) {
      V pivot = f.lu(i, i);
      for (int j = 0; j < i; ++j) pivot = f.source_rows[j] > f.source_rows[i] ? -pivot : pivot;
      product.multiply(pivot);
    }
    out(0, 0) = spoiled(out.code, f.source_rows[0] < 0 ? V{} : product.value());
    return out;
  }

 private:
  // N columns of M.
  template <int M, int N>
  struct Columns {
    V* operator[](int j) { return at[j]; }
    const V* operator[](int j) const { return at[j]; }

    V at[N][padded<M>];
  };

  static V code(int number) { return T(number) - V{}; }
  static V spoiled(V failure, V x) { return failure != 0 ? math::not_a_number<V>() : x; }
  static V sign_of(V x) { return math::with_sign_of(x, code(1)); }
  static V larger_size(V size, V x) { return math::abs(x) > size ? math::abs(x) : size; }

  template <int Count>
  static V code_of(const V* elements) {
    V probe = {};
    for (int n = 0; n < Count; ++n) probe += elements[n] * 0;
    return probe != 0 ? code(not_finite) : V{};
  }

  // Divides a column by the power of two that it returns.
  template <int M>
  static V normalize(V* column) {
    V largest = {};
    for (int i = 0; i < M; ++i) largest = larger_size(largest, column[i]);
    const V unit = math::binade(largest), scale = 1 / unit;
    for (int i = 0; i < M; ++i) column[i] *= scale;
    return unit;
  }

  template <int M>
  [[gnu::always_inline]] static V inner(const V* x, const V* y, int first) {
    V sum = {};
    for (int i = first; i < M; ++i) sum = math::fma(x[i], y[i], sum);
    return sum;
  }

  template <int M, int N>
  static void set_identity(Columns<M, N>& x) {
    for (int j = 0; j < N; ++j) {
      for (int i = 0; i < M; ++i) x[j][i] = code(i == j);
    }
  }

  template <int M, int N>
  static void set_columns(const Columns<M, N>& x, V failure, Small<T, M, N>& to) {
    for (int i = 0; i < M; ++i) {
      for (int j = 0; j < N; ++j) to(i, j) = spoiled(failure, x[j][i]);
    }
  }

  template <int M>
  [[gnu::always_inline]] static void turn_columns(const Rotation<V> by, V* x, V* y) {
#pragma GCC unroll 4
    for (int i = 0; i < M; ++i) by.turn(x[i], y[i]);
  }

  template <int M, class Mask>
  [[gnu::always_inline]] static void exchange_columns(Mask where, V* x, V* y) {
    for (int i = 0; i < M; ++i) {
      const V kept = x[i];
      x[i] = where ? y[i] : kept;
      y[i] = where ? kept : y[i];
    }
  }

  // The reflection of a column from row `top` down. Its vector is left there.
  template <int M>
  static Reflection<V> reflection_of(V* column, int top) {
    const Reflection<V> reflection(column[top], inner<M>(column, column, top + 1));
    column[top] = reflection.head;
    return reflection;
  }

  template <int M, int N>
  void reflect_columns(Columns<M, N>& x, int top, int left, const V* vector, V factor) {
    for (int j = left; j < N; ++j) {
      this->fetch_ahead();
      const V multiple = -factor * inner<M>(vector, x[j], top);
      for (int i = top; i < M; ++i) x[j][i] = math::fma(multiple, vector[i], x[j][i]);
    }
  }

  template <int M, int N, int K>
  void triangularize(Columns<M, N>& x, Reflection<V> (&reflections)[K]) {
    for (int k = 0; k < K; ++k) {
      reflections[k] = reflection_of<M>(x[k], k);
      reflect_columns(x, k, k + 1, x[k], reflections[k].factor);
    }
  }

  // The Q that goes with a diagonal of R that is not negative.
  template <int M, int N, int K>
  void multiply_reflections(const Columns<M, N>& x, const Reflection<V> (&reflections)[K],
                            V failure, Small<T, M, K>& to) {
    Columns<M, K> q;
    set_identity(q);
    for (int k = K - 1; k >= 0; --k) {
      q[k][k] = sign_of(reflections[k].image);
      reflect_columns(q, k, k, x[k], reflections[k].factor);
    }
    set_columns(q, failure, to);
  }

  // Only the lower triangle is read and updated.
  template <int N>
  void tridiagonalize(Columns<N, N>& x, Reflection<V>* reflections, Tridiagonal<V, N>& t) {
    for (int k = 0; k < N - 1; ++k) {
      reflections[k] = reflection_of<N>(x[k], k + 1);
      const V* const vector = x[k];
      V w[N] = {};
      for (int j = k + 1; j < N; ++j) {
        this->fetch_ahead();
        V sum = math::fma(x[j][j], vector[j], w[j]);
        for (int i = j + 1; i < N; ++i) {
          sum = math::fma(x[j][i], vector[i], sum);
          w[i] = math::fma(x[j][i], vector[j], w[i]);
        }
        w[j] = sum * reflections[k].factor;
      }
      const V along = inner<N>(w, vector, k + 1) * reflections[k].factor / -2;
      for (int j = k + 1; j < N; ++j) w[j] = math::fma(along, vector[j], w[j]);
      for (int j = k + 1; j < N; ++j) {
        for (int i = j; i < N; ++i) x[j][i] -= math::fma(vector[i], w[j], w[i] * vector[j]);
      }
      t.e[k] = reflections[k].image;
    }
    for (int k = 0; k < N; ++k) t.d[k] = x[k][k];
  }

  // The pairs of a round are disjoint, so their divisions and roots overlap. Returns 0 where
  // nothing turned.
  template <bool Vectors, int M, int N>
  static V jacobi_sweep(Columns<M, N>& x, Columns<N, N>& v) {
    V turned = {};
    for (int round = 0; round < N; ++round) {
      const auto partner = [&](int i) { return round >= i ? round - i : round - i + N; };
      Rotation<V> by[N];
      for (int i = 0; i < N; ++i) {
        const int j = partner(i);
        if (j <= i) continue;
        V xx = {}, yy = {}, xy = {};
        for (int row = 0; row < M; ++row) {
          xx = math::fma(x[i][row], x[i][row], xx);
          yy = math::fma(x[j][row], x[j][row], yy);
          xy = math::fma(x[i][row], x[j][row], xy);
        }
        by[i] = jacobi_rotation<M>(xx, yy, xy);
      }
      for (int i = 0; i < N; ++i) {
        const int j = partner(i);
        if (j <= i) continue;
        turned += math::abs(by[i].s);
        turn_columns<M>(by[i], x[i], x[j]);
        if constexpr (Vectors) turn_columns<N>(by[i], v[i], v[j]);
      }
    }
    return turned;
  }
};

}  // namespace dsl::detail::prelude
