// The circular functions and their inverses, for built-in and generated kernels.
#pragma once

#include "codegen/prelude/math.hpp"

namespace dsl::detail::prelude::math {

inline constexpr double half_pi = 0x1.921fb54442d18p0;

// 1/N! - z/(N+2)! + ..., for z up to (pi/4)^2.
template <int N, class V>
inline V alternating_series(V z) {
  constexpr double coefficient = 1 / factorial(N);
  if constexpr (N >= (is_single<V> ? 9 : 16)) {
    return splat<V>(coefficient);
  } else {
    return fma(alternating_series<N + 2>(z), -z, splat<V>(coefficient));
  }
}

// x = n pi/2 + r, with |r| up to pi/4. Pi/2 is in three parts, so r keeps its digits near 0.
template <class V>
struct ReducedAngle {
  explicit ReducedAngle(V x) {
    const V shifted = fma(x, splat<V>(1 / half_pi), rounder<V>()), n = shifted - rounder<V>();
    V r = exact_fma(n, splat<V>(-half_pi), x);
    r = exact_fma(n, splat<V>(is_single<V> ? 0x1.777a5cp-25 : -0x1.1a62633145c07p-54), r);
    r = exact_fma(n, splat<V>(is_single<V> ? 0x1.ee59dap-50 : 0x1.f1976b7ed8fbcp-110), r);
    quadrant = bits_of(shifted);
    sine = r * alternating_series<1>(r * r);
    cosine = alternating_series<0>(r * r);
  }

  // The sine of x + quarter_turns * pi/2.
  V sine_after(unsigned quarter_turns) const {
    const Bits<V> turned = quadrant + quarter_turns;
    const V size = (turned & 1) == 0 ? sine : cosine;
    return (turned & 2) == 0 ? size : -size;
  }

  Bits<V> quadrant;
  V sine, cosine;
};

// Three parts of pi/2 are too few for a large angle, which the C library's function takes instead.
template <class V, class Function>
inline V unless_large(V x, V result, Function of_large) {
  constexpr Element<V> largest_reduced = 131072;
  if constexpr (lanes_in<V> == 1) {
    return abs(x) > largest_reduced ? of_large(x, x, x) : result;
  } else {
    const auto is_large = abs(x) > largest_reduced;
    auto any = is_large[0];
    for (int lane = 1; lane < lanes_in<V>; ++lane) any |= is_large[lane];
    if (any == 0) return result;
    return is_large ? lane_by_lane(x, x, x, of_large) : result;
  }
}

template <class V>
inline V sin(V x) {
  return unless_large(x, ReducedAngle<V>(x).sine_after(0), [](auto large, auto, auto) {
    if constexpr (sizeof(large) == 4) return SPARSEFUSE_LIBM(sinf)(large);
    if constexpr (sizeof(large) == 8) return SPARSEFUSE_LIBM(sin)(large);
  });
}

template <class V>
inline V cos(V x) {
  return unless_large(x, ReducedAngle<V>(x).sine_after(1), [](auto large, auto, auto) {
    if constexpr (sizeof(large) == 4) return SPARSEFUSE_LIBM(cosf)(large);
    if constexpr (sizeof(large) == 8) return SPARSEFUSE_LIBM(cos)(large);
  });
}

template <class V>
inline V tan(V x) {
  const ReducedAngle<V> angle(x);
  return unless_large(x, angle.sine_after(0) / angle.sine_after(1), [](auto large, auto, auto) {
    if constexpr (sizeof(large) == 4) return SPARSEFUSE_LIBM(tanf)(large);
    if constexpr (sizeof(large) == 8) return SPARSEFUSE_LIBM(tan)(large);
  });
}

// atan(t) / t, of z = t^2 up to 1.
template <class V>
inline V atan_ratio(V z) {
  if constexpr (is_single<V>) {
    return polynomial(z, 0.999999982, -0.333330367, 0.19991872, -0.141977978, 0.106183706,
                      -0.0745685483, 0.0421376236, -0.0157312491, 0.0027662835);
  } else {
    return polynomial(z, 0.99999999999999997, -0.33333333333330702, 0.1999999999964796,
                      -0.14285714266926734, 0.11111110578002082, -0.09090899793217341,
                      0.076921989974582942, -0.066657649106897223, 0.058768281144872722,
                      -0.052374234719188168, 0.046687453048485287, -0.040811247503178852,
                      0.033871267027006749, -0.025568623644371739, 0.016719596063507389,
                      -0.0089910805426582607, 0.0037511384839651412, -0.0011252544302234645,
                      0.00021423810738603947, -1.9342347592892299e-5);
  }
}

template <class V>
inline V atan2(V y, V x) {
  const V rise = abs(y), run = abs(x);
  const V quotient = minimum(rise, run) / maximum(rise, run);
  // Two zeros make an angle of 0, and two infinities one of pi/4.
  const V of_equals = rise == V{} ? V{} : splat<V>(1);
  const V t = rise == run ? of_equals : quotient;
  const V in_octant = t * atan_ratio(t * t);
  const V in_quadrant = rise > run ? splat<V>(half_pi) - in_octant : in_octant;
  return with_sign_of(y, sign_bit(x) == 0 ? in_quadrant : splat<V>(2 * half_pi) - in_quadrant);
}

// x / (x^2 + y^2) at any scale, and 0 at the origin and infinitely far from it.
template <class V>
inline V atan2_slope(V y, V x) {
  const V size = maximum(abs(y), abs(x)), u = x / size, v = y / size;
  const V slope = u / (u * u + v * v) / size;
  const V unless_far = size == infinity<V>() ? V{} : slope;
  return size == V{} ? V{} : unless_far;
}

template <class V>
inline V atan(V x) {
  return atan2(x, splat<V>(1));
}

template <class V>
inline V asin(V x) {
  return atan2(x, sqrt((1 - x) * (1 + x)));
}

template <class V>
inline V acos(V x) {
  return atan2(sqrt((1 - x) * (1 + x)), x);
}

}  // namespace dsl::detail::prelude::math
