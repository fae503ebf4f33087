// SIMD for the fronts that are too small to repay a call into BLAS.
#pragma once

#include "dsl/detail/types.hpp"

namespace dsl::detail::direct {

template <class T>
struct Wide {
  using Vector [[gnu::vector_size(32), gnu::aligned(alignof(T)), gnu::may_alias]] = T;
  static constexpr Index lanes = 32 / sizeof(T);

  [[gnu::always_inline]] static Vector& at(T* data) { return *reinterpret_cast<Vector*>(data); }
  [[gnu::always_inline]] static const Vector& at(const T* data) {
    return *reinterpret_cast<const Vector*>(data);
  }
};

#if defined(__x86_64__)
template <class Body>
[[gnu::target("avx2"), gnu::flatten]] auto run_with_avx2(const Body& body) {
  return body();
}
#endif

/// Returns `body()`, which is compiled for AVX2 too. The bits are the same either way. Clang
/// flattens only one level, so what `body` calls should be `always_inline`.
template <class Body>
auto with_wide_vectors(const Body& body) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) return run_with_avx2(body);
#endif
  return body();
}

}  // namespace dsl::detail::direct
