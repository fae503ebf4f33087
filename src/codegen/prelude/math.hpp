// Scalar functions for built-in and generated kernels. V is float, double or a SIMD vector of
// either. Nothing here needs a header, which keeps kernels quick to compile.
#pragma once

namespace dsl::detail::prelude::math {

// NVRTC has the C library's functions built in under their own names, and no vector types.
#if defined(__CUDACC_RTC__)
#define SPARSEFUSE_LIBM(function) ::function
template <class V>
struct Traits;
#else
#define SPARSEFUSE_LIBM(function) __builtin_##function
template <class V>
struct Traits {
  using Element = decltype(+V{}[0]);
  using Word = typename Traits<Element>::Word;
  typedef Word Bits __attribute__((vector_size(sizeof(V))));
};
#endif

template <>
struct Traits<float> {
  using Element = float;
  using Word = unsigned;
  using Bits = Word;
  static constexpr int mantissa_bits = 23, exponent_bias = 127;
  static constexpr int exp_terms = 7, log_terms = 5;
  static constexpr float ln2_high = 0x1.62e4p-1F, ln2_low = 0x1.7f7d1cp-20F;
  static constexpr float log_of_least = -87.3365402F, log_of_most = 88.7228317F;
  static constexpr double norm_scale = 0x1p90, large_element = 0x1p28, least_safe_sum = 0x1p-60;
};

template <>
struct Traits<double> {
  using Element = double;
  using Word = unsigned long long;
  using Bits = Word;
  static constexpr int mantissa_bits = 52, exponent_bias = 1023;
  static constexpr int exp_terms = 13, log_terms = 11;
  static constexpr double ln2_high = 0x1.62e42feep-1, ln2_low = 0x1.a39ef35793c76p-33;
  static constexpr double log_of_least = -708.39641853226411, log_of_most = 709.782712893384;
  static constexpr double norm_scale = 0x1p600, large_element = 0x1p90, least_safe_sum = 0x1p-900;
};

template <class V>
using Element = typename Traits<V>::Element;
template <class V>
using Bits = typename Traits<V>::Bits;
template <class V>
using Format = Traits<Element<V>>;
template <class V>  // NOLINTNEXTLINE(bugprone-sizeof-expression): a scalar is its own element
inline constexpr int lanes_in = sizeof(V) / sizeof(Element<V>);

template <class V>
inline constexpr bool is_single = sizeof(Element<V>) == 4;

inline constexpr double unbounded = __builtin_bit_cast(double, 0x7ffULL << 52);

template <class V>
inline V splat(double x) {
  return static_cast<Element<V>>(x) - V{};
}

template <class V>
inline V infinity() {
  return splat<V>(unbounded);
}

template <class V>
inline V not_a_number() {
  return splat<V>(__builtin_bit_cast(double, 0x7ff8ULL << 48));
}

template <class V>
inline Bits<V> bits_of(V x) {
  return __builtin_bit_cast(Bits<V>, x);
}

template <class V, class F>
inline V lane_by_lane(V a, V b, V c, F function) {
  if constexpr (lanes_in<V> == 1) {
    return function(a, b, c);
  } else {
    V result = a;
    for (int l = 0; l < lanes_in<V>; ++l) result[l] = function(a[l], b[l], c[l]);
    return result;
  }
}

// Rounded once, even where the machine has no instruction for it.
template <class V>
inline V exact_fma(V a, V b, V c) {
  [[maybe_unused]] constexpr bool single = is_single<V>;
#if defined(__CUDACC_RTC__)
#elif defined(__AVX512F__) && __has_builtin(__builtin_ia32_vfmaddps512_mask)
  if constexpr (sizeof(V) == 64 && single) return __builtin_ia32_vfmaddps512_mask(a, b, c, -1, 4);
  if constexpr (sizeof(V) == 64 && !single) return __builtin_ia32_vfmaddpd512_mask(a, b, c, -1, 4);
#elif defined(__FMA__) && __has_builtin(__builtin_ia32_vfmaddps256)
  if constexpr (sizeof(V) == 32 && single) return __builtin_ia32_vfmaddps256(a, b, c);
  if constexpr (sizeof(V) == 32 && !single) return __builtin_ia32_vfmaddpd256(a, b, c);
#elif defined(__aarch64__) && __has_builtin(__builtin_neon_vfmaq_v)
  if constexpr (sizeof(V) == 16) {
    // Clang's builtin takes bytes, and a literal that names their type: 4 floats or 2 doubles.
    typedef signed char Bytes __attribute__((vector_size(16)));
    if constexpr (single) return (V)__builtin_neon_vfmaq_v((Bytes)c, (Bytes)a, (Bytes)b, 41);
    if constexpr (!single) return (V)__builtin_neon_vfmaq_v((Bytes)c, (Bytes)a, (Bytes)b, 42);
  }
#endif
  return lane_by_lane(a, b, c, [](auto x, auto y, auto z) {
    if constexpr (sizeof(x) == 4) return SPARSEFUSE_LIBM(fmaf)(x, y, z);
    if constexpr (sizeof(x) == 8) return SPARSEFUSE_LIBM(fma)(x, y, z);
  });
}

// Kernels are compiled without contraction, so that a value computed twice has the same bits.
// This is the one place that fuses, where the machine can.
template <class V>
inline V fma(V a, V b, V c) {
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA) || defined(__CUDACC_RTC__)
  return exact_fma(a, b, c);
#else
  return a * b + c;
#endif
}

template <class V>
inline V sqrt(V a) {
  return lane_by_lane(a, a, a, [](auto x, auto, auto) {
    if constexpr (sizeof(x) == 4) return SPARSEFUSE_LIBM(sqrtf)(x);
    if constexpr (sizeof(x) == 8) return SPARSEFUSE_LIBM(sqrt)(x);
  });
}

template <class V>
inline V pow(V a, V b) {
  return lane_by_lane(a, b, b, [](auto x, auto y, auto) {
    if (y == 2) return x * x;
    if constexpr (sizeof(x) == 4) return SPARSEFUSE_LIBM(powf)(x, y);
    if constexpr (sizeof(x) == 8) return SPARSEFUSE_LIBM(pow)(x, y);
  });
}

template <class V>
inline V abs(V a) {
  return __builtin_bit_cast(V, bits_of(a) << 1 >> 1);
}

template <class V>
inline Bits<V> sign_bit(V a) {
  return bits_of(a) ^ bits_of(abs(a));
}

template <class V>
inline V with_sign_of(V a, V magnitude) {
  return __builtin_bit_cast(V, bits_of(magnitude) | sign_bit(a));
}

template <class V>
inline V sign(V a) {
  return abs(a) > V{} ? with_sign_of(a, splat<V>(1)) : a;
}

template <class V>
inline V floor(V a) {
  // From here up every number is whole, so adding this rounds to one.
  const V whole = splat<V>(static_cast<double>(1ULL << Format<V>::mantissa_bits));
  const V nearest = with_sign_of(a, abs(a) + whole - whole);
  const V below = nearest > a ? nearest - 1 : nearest;
  return abs(a) < whole ? below : a;
}

// Unlike fmax and fmin, these pass NaN on.
template <class V>
inline V maximum(V a, V b) {
  const V larger = a > b ? a : b;
  return a != a ? a : larger;
}

template <class V>
inline V minimum(V a, V b) {
  const V smaller = a < b ? a : b;
  return a != a ? a : smaller;
}

// Adding this rounds to an integer, which is then the low bits of the sum.
template <class V>
inline V rounder() {
  return splat<V>(static_cast<double>(3ULL << (Format<V>::mantissa_bits - 1)));
}

template <class V>
inline V power_of_two(V integer) {
  const Bits<V> biased = bits_of(integer + rounder<V>()) + Format<V>::exponent_bias;
  return __builtin_bit_cast(V, biased << Format<V>::mantissa_bits);
}

// The coefficients go from the constant term up. Those in the other files interpolate their
// functions at Chebyshev points, to within half an ulp.
template <class V, class... Higher>
inline V polynomial([[maybe_unused]] V x, double constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat<V>(constant);
  } else {
    return fma(polynomial(x, higher...), x, splat<V>(constant));
  }
}

constexpr double factorial(int n) { return n <= 1 ? 1 : n * factorial(n - 1); }

// 1/N! + r/(N+1)! + ...
template <int N, class V>
inline V exp_series(V r) {
  constexpr double coefficient = 1 / factorial(N);
  if constexpr (N == Format<V>::exp_terms) {
    return splat<V>(coefficient);
  } else {
    return fma(exp_series<N + 1>(r), r, splat<V>(coefficient));
  }
}

// exp(x) = 2^n * (1 + excess), with |excess| below 0.42.
template <class V>
struct ReducedExp {
  explicit ReducedExp(V x) : n(fma(x, splat<V>(1.4426950408889634), rounder<V>()) - rounder<V>()) {
    const V r = fma(n, splat<V>(-Format<V>::ln2_low), fma(n, splat<V>(-Format<V>::ln2_high), x));
    excess = fma(r * r, exp_series<2>(r), r);
  }
  V n, excess;
};

template <class V>
inline V exp(V x) {
  const V rounded = fma(x, splat<V>(1.4426950408889634), rounder<V>()), n = rounded - rounder<V>();
  const V r = fma(n, splat<V>(-Format<V>::ln2_low), fma(n, splat<V>(-Format<V>::ln2_high), x));
  const V of_rest =
      is_single<V> ? polynomial(r, 1, 1, 0.4999999403953552, 0.1666652113199234,
                                0.04166838899254799, 0.008368716575205326, 0.001381459878757596)
                   : exp_series<0>(r);
  // Adding n to the exponent works up to the largest result, where 2^n alone would overflow.
  const V result =
      __builtin_bit_cast(V, bits_of(of_rest) + (bits_of(rounded) << Format<V>::mantissa_bits));
  const V unless_small = x <= splat<V>(Format<V>::log_of_most) ? result : x + infinity<V>();
  return x < splat<V>(Format<V>::log_of_least) ? V{} : unless_small;
}

// For x <= 0, as in a softmax, which takes less work. It is within 3 ulp, and 1 at 0.
template <class V>
inline V exp_up_to_zero(V x) {
  const V bias = rounder<V>() + Format<V>::exponent_bias;
  const V biased = fma(x, splat<V>(1.4426950408889634), bias), n = biased - bias;
  const V r = fma(n, splat<V>(-Format<V>::ln2_low), fma(n, splat<V>(-Format<V>::ln2_high), x));
  const V of_rest = is_single<V>
                        ? polynomial(r, 1, 0.9999997019767761, 0.4999915063381195,
                                     0.1666763722896576, 0.0418979749083519, 0.0082903066650033)
                        : exp_series<0>(r);
  const V result = of_rest * __builtin_bit_cast(V, bits_of(biased) << Format<V>::mantissa_bits);
  return x < splat<V>(Format<V>::log_of_least) ? V{} : result;
}

// exp(x) - 1, for x up to 40.
template <class V>
inline V small_expm1(V x) {
  const ReducedExp<V> e(x < splat<V>(-40) ? splat<V>(-40) : x);
  const V scale = power_of_two(e.n);
  return fma(scale, e.excess, scale - 1);
}

template <class V>
inline V expm1(V x) {
  const V large = splat<V>(40);
  return x > large ? exp(x) : small_expm1(x > large ? large : x);
}

// 2/(2N+1) + 2z/(2N+3) + ...
template <int N, class V>
inline V log_series(V z) {
  if constexpr (N == Format<V>::log_terms) {
    return splat<V>(2.0 / (2 * N + 1));
  } else {
    return fma(log_series<N + 1>(z), z, splat<V>(2.0 / (2 * N + 1)));
  }
}

template <class V>
inline V log(V x) {
  constexpr int shift = Format<V>::mantissa_bits;
  const V boost = x < power_of_two(splat<V>(1 - Format<V>::exponent_bias)) ? splat<V>(shift) : V{};
  // x = 2^n * m, with m between sqrt(1/2) and sqrt(2).
  const Bits<V> root_half = bits_of(splat<V>(0.70710678118654752));
  const Bits<V> moved = bits_of(x * power_of_two(boost)) + (bits_of(splat<V>(1)) - root_half);
  const Bits<V> exponent = moved >> shift;
  const V m = __builtin_bit_cast(V, moved - (exponent << shift) + root_half);
  const V n = __builtin_bit_cast(V, bits_of(rounder<V>()) + exponent) - rounder<V>() -
              (boost + Format<V>::exponent_bias);

  const V s = (m - 1) / (m + 1), z = s * s;
  const V of_m = fma(s * z, log_series<1>(z), s + s);
  const V result =
      fma(n, splat<V>(Format<V>::ln2_high), fma(n, splat<V>(Format<V>::ln2_low), of_m));
  const V not_positive = x == V{} ? -infinity<V>() : not_a_number<V>();
  const V of_positive = x == infinity<V>() ? x : result;
  return x > V{} ? of_positive : not_positive;
}

template <class V>
inline V log1p(V x) {
  // The quotient undoes the rounding of 1 + x.
  const V u = 1 + x;
  const V result = log(u) * (x / (u - 1));
  const V unless_tiny = u == infinity<V>() ? u : result;
  return u == splat<V>(1) ? x : unless_tiny;
}

// A norm sums squares at three scales in one pass, after Blue (1978). The scaled-down sum matters
// only if the plain one overflows, so it leaves out elements whose squares would be slow denormals.
template <class V>
inline V large_square(V a) {
  const V scaled =
      (abs(a) > splat<V>(Format<V>::large_element) ? a : V{}) * splat<V>(1 / Format<V>::norm_scale);
  return scaled * scaled;
}

template <class V>
inline V small_square(V a) {
  const V scaled = a * splat<V>(Format<V>::norm_scale);
  return scaled * scaled;
}

template <class V>
inline V norm_root(V plain, V large, V small) {
  const V up = splat<V>(Format<V>::norm_scale), down = splat<V>(1 / Format<V>::norm_scale);
  const auto overflowed = plain == infinity<V>();
  const auto underflowed = plain < splat<V>(Format<V>::least_safe_sum);
  return sqrt(overflowed    ? large
              : underflowed ? small
                            : plain) *
         (overflowed    ? up
          : underflowed ? down
                        : splat<V>(1));
}

template <class V>
inline V finite_or_zero(V a) {
  return abs(a) < infinity<V>() ? a : V{};
}

// Exactly what rounding took from `sum`, which is a + b: Knuth's two-sum.
template <class V>
inline V lost_from_sum(V a, V b, V sum) {
  const V of_b = sum - a;
  return (a - (sum - of_b)) + (b - of_b);
}

// These three are 0 beside a result that is not finite, which then stays as it is.
template <class V>
inline V sum_error(V a, V b) {
  return finite_or_zero(lost_from_sum(a, b, a + b));
}

template <class V>
inline V product_error(V a, V b) {
  return finite_or_zero(exact_fma(a, b, -(a * b)));
}

template <class V>
inline V quotient_rest(V a, V b) {
  return finite_or_zero(exact_fma(-(a / b), b, a));
}

// The power of two at or below |a|, by which a division is exact. It is 1 if `a` has no scale.
template <class V>
inline V binade(V a) {
  const V power = __builtin_bit_cast(V, bits_of(a) & bits_of(infinity<V>()));
  const V least = power_of_two(splat<V>(1 - Format<V>::exponent_bias));
  return finite_or_zero(a) == V{} ? splat<V>(1) : power == V{} ? least : power;
}

// The bits at `position` of the stream that `key` names: SplitMix64 (Steele, Lea and Flood, 2014).
inline unsigned long long random_bits(unsigned long long key, unsigned long long position) {
  unsigned long long z = key + (position + 1) * 0x9e3779b97f4a7c15ULL;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ULL;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebULL;
  return z ^ (z >> 31);
}

// Uniform in [0, 1), and the same in float and double.
inline float noise(unsigned long long key, unsigned long long position) {
  return static_cast<float>(static_cast<int>(random_bits(key, position) >> 40)) * 0x1p-24F;
}

}  // namespace dsl::detail::prelude::math
