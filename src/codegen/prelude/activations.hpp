// Smooth activations, their slopes, and the error function, for built-in and generated kernels.
#pragma once

#include "codegen/prelude/math.hpp"

namespace dsl::detail::prelude::math {

template <class V>
inline V tanh(V x) {
  const V t = small_expm1(-2 * abs(x));
  return with_sign_of(x, abs(t / (t + 2)));
}

template <class V>
inline V sigmoid(V x) {
  const V e = exp(-abs(x));
  return (x < V{} ? e : splat<V>(1)) / (1 + e);
}

template <class V>
inline V tanh_slope(V x) {
  const V e = exp(-abs(x)), secant = 2 * e / (1 + e * e);
  return secant * secant;
}

template <class V>
inline V sigmoid_slope(V x) {
  const V e = exp(-abs(x));
  return e / ((1 + e) * (1 + e));
}

// x times a weight that falls to 0 faster than x grows.
template <class V>
inline V gated(V x, V weight) {
  return weight == V{} ? V{} : x * weight;
}

template <class V>
inline V silu(V x) {
  return gated(x, sigmoid(x));
}

template <class V>
inline V silu_slope(V x) {
  return sigmoid(x) + gated(x, sigmoid_slope(x));
}

template <class V>
inline V softplus(V x) {
  return (x < V{} ? V{} : x) + log1p(exp(-abs(x)));
}

// erf(x) / x, of z = x^2 up to 1.
template <class V>
inline V erf_ratio(V z) {
  if constexpr (is_single<V>) {
    return polynomial(z, 1.12837917, -0.376126267, 0.112835947, -0.026854212, 0.00518908742,
                      -0.000801686429, 7.87587506e-5);
  } else {
    return polynomial(z, 1.1283791670955126, -0.3761263890318354, 0.11283791670945006,
                      -0.02686617064323777, 0.0052239776071164227, -0.00085483259753896921,
                      0.00012055294904839708, -1.492473690741966e-5, 1.6447424703317362e-6,
                      -1.6208483801871706e-7, 1.3720064546777686e-8, -7.7958988270021422e-10);
  }
}

// exp(x^2) erfc(x) / t, of u = 2 t - 1, where t = 3 / (3 + x).
template <class V>
inline V erfc_ratio(V u) {
  if constexpr (is_single<V>) {
    return polynomial(u, 0.358002302, 0.294464743, 0.196742744, 0.103490595, 0.0398434194,
                      0.00893382216, -0.000408896223, -0.000991010881, -0.000171437873,
                      7.02600374e-5, 2.34684184e-5);
  } else {
    return polynomial(u, 0.35800230236277989, 0.29446481772329455, 0.1967427857013695,
                      0.10348908730018889, 0.03984258709565953, 0.0089424115414935383,
                      -0.00040413887383825992, -0.0010113540003986608, -0.00018276991508258444,
                      9.2259282733655315e-5, 3.5853927500006911e-5, -1.0132730174040267e-5,
                      -5.8238685841007769e-6, 1.5831303440440469e-6, 9.2260374184242688e-7,
                      -3.3314597870270044e-7, -1.3725325306312531e-7, 7.8182233342080877e-8,
                      1.667106728097079e-8, -1.7222715872994847e-8, -1.1971203723870318e-9,
                      2.9626149638389825e-9, 3.7197079664167947e-12, -2.8159509281076503e-10);
  }
}

// exp(x^2) erfc(x), for x >= 0.
template <class V>
inline V scaled_erfc(V x) {
  const V t = 3 / (3 + x);
  return t * erfc_ratio(2 * t - 1);
}

template <class V>
inline V erf(V x) {
  const V far = with_sign_of(x, 1 - exp(-(x * x)) * scaled_erfc(abs(x)));
  return abs(x) < splat<V>(1) ? x * erf_ratio(x * x) : far;
}

template <class V>
inline V normal_density(V x) {
  return splat<V>(0.3989422804014327) * exp(x * x / -2);
}

template <class V>
inline V normal_distribution(V x) {
  const V tail = exp(x * x / -2) * scaled_erfc(abs(x) * splat<V>(0.70710678118654752)) / 2;
  return x < V{} ? tail : 1 - tail;
}

template <class V>
inline V gelu(V x) {
  return gated(x, normal_distribution(x));
}

template <class V>
inline V gelu_slope(V x) {
  return normal_distribution(x) + gated(x, normal_density(x));
}

}  // namespace dsl::detail::prelude::math
