// Reflections, rotations and the iterations made of them, for both devices. V is a number or a SIMD
// vector. Matrices are scaled so that their largest magnitude is about 1, and no lane's result
// depends on another's.
#pragma once

#include "codegen/prelude/math.hpp"

namespace dsl::detail::prelude {

template <class V>
inline constexpr math::Element<V> unit_roundoff =
    math::Element<V>(1) / (2ULL << math::Format<V>::mantissa_bits);

template <class Mask>
inline bool in_any_lane(Mask mask) {
  if constexpr (sizeof(Mask) <= sizeof(int)) {
    return mask;
  } else {
    auto any = mask[0];
    for (unsigned l = 1; l < sizeof(mask) / sizeof(any); ++l) any |= mask[l];
    return any != 0;
  }
}

// Householder's I - factor v v.t(), which turns a vector into `image` times the first unit vector.
// v is that vector with `head` as its first element.
template <class V>
struct Reflection {
  Reflection() = default;

  // A tail whose squares may have underflowed is far too small to matter.
  Reflection(V first, V tail_squares) {
    const auto reflects = tail_squares > math::splat<V>(math::Format<V>::least_safe_sum);
    const V length = math::with_sign_of(first, math::sqrt(math::fma(first, first, tail_squares)));
    image = reflects ? -length : first;
    head = first + length;
    factor = reflects ? 1 / (length * head) : V{};
  }

  V image, head, factor;
};

template <class V>
struct Rotation {
  // (x, y) becomes (c x + s y, c y - s x).
  void turn(V& x, V& y) const {
    const V first = math::fma(c, x, s * y);
    y = math::fma(c, y, -(s * x));
    x = first;
  }

  V c, s;
};

// The smaller rotation that makes two columns of M numbers orthogonal, given their squared norms
// and their inner product. Its sine is 0 if they are already, or if one is negligible.
template <int M, class V>
inline Rotation<V> jacobi_rotation(V xx, V yy, V xy) {
  constexpr auto u = unit_roundoff<V>, tolerance = u * (16 + M) / 4, negligible = u * u / 64;
  const auto rotates =
      (math::abs(xy) > tolerance * math::sqrt(xx * yy)) & (xx > negligible) & (yy > negligible);
  const V one = math::splat<V>(1), cotangent = (xx - yy) / (rotates ? xy + xy : one);
  const V size = math::abs(cotangent) + math::sqrt(math::fma(cotangent, cotangent, one));
  const V tangent = rotates ? math::with_sign_of(cotangent, 1 / size) : V{};
  const V c = 1 / math::sqrt(math::fma(tangent, tangent, one));
  return {c, c * tangent};
}

inline constexpr int most_jacobi_sweeps = 60;

// A symmetric tridiagonal matrix. `e[i]` lies between `d[i]` and `d[i + 1]`.
template <class V, int N>
struct Tridiagonal {
  // The QR algorithm leaves the eigenvalues in `d`, and calls `turn(i, rotation)` for the columns
  // i and i + 1 of the vectors. Returns 0 where it converged.
  template <class Turn>
  V diagonalize(Turn turn) {
    constexpr int most_steps = 40;
    V left_over = {};
    for (int last = N - 1; last > 0; --last) {
      for (int step = 0; step < most_steps && in_any_lane(coupling(last - 1) != 0); ++step)
        shifted_step(last, turn);
      left_over += math::abs(coupling(last - 1));
    }
    return left_over;
  }

  V d[N], e[N];

 private:
  V coupling(int i) const {
    const V beside = math::abs(d[i]) + math::abs(d[i + 1]) + math::splat<V>(0.125);
    return math::abs(e[i]) > 2 * unit_roundoff<V> * beside ? e[i] : V{};
  }

  V wilkinson_shift(int last) const {
    const V gap = (d[last - 1] - d[last]) / 2, square = e[last - 1] * e[last - 1];
    const V root = math::sqrt(math::fma(gap, gap, square));
    return d[last] - square / (gap + math::with_sign_of(gap, root));
  }

  // The shift is explicit, so the step passes over a coupling of 0 and needs no start of its own in
  // each lane. A lane that has converged turns by exactly nothing.
  template <class Turn>
  void shifted_step(int last, Turn turn) {
    const auto active = coupling(last - 1) != 0;
    const V one = math::splat<V>(1), shift = active ? wilkinson_shift(last) : V{};
    Rotation<V> by = {one, V{}};
    V pivot = d[0] - shift;
    for (int i = 0; i < last; ++i) {
      const V below = active ? coupling(i) : V{}, next = d[i + 1] - shift;
      const auto turns = below != 0;
      const V length = turns ? math::sqrt(math::fma(pivot, pivot, below * below)) : pivot;
      const V right = by.c * below, kept = by.c * pivot;
      if (i > 0) e[i - 1] = active ? by.s * length : e[i - 1];
      by = {turns ? pivot / length : one, turns ? below / length : V{}};
      pivot = math::fma(by.c, next, -(by.s * right));
      d[i] = math::fma(by.s, math::fma(by.c, right, by.s * next), kept) + shift;
      turn(i, by);
    }
    e[last - 1] = active ? by.s * pivot : e[last - 1];
    d[last] = math::fma(by.c, pivot, shift);
  }
};

// Batcher's sorting network. It calls `exchange(i, j, where)` as it exchanges two keys.
template <bool Ascending, class V, int N, class Exchange>
inline void sort_keys(V (&keys)[N], Exchange exchange) {
  for (int run = 1; run < N; run *= 2) {
    for (int gap = run; gap > 0; gap /= 2) {
      for (int i = 0, j = gap; j < N; ++i, ++j) {
        if ((i ^ j) >= 2 * run || ((i & gap) != 0) == (gap == run)) continue;
        const V first = keys[i], second = keys[j];
        const auto where = Ascending ? second < first : first < second;
        keys[i] = where ? second : first;
        keys[j] = where ? first : second;
        exchange(i, j, where);
      }
    }
  }
}

}  // namespace dsl::detail::prelude
