// A BLAS with 64-bit integers may have the same symbols as one with 32, and then computes nonsense.
#pragma once

#include <array>
#include <cstdint>

#include "dsl/errors.hpp"
#include "support/never_destroyed.hpp"

extern "C" {
double ddot_(const int*, const double*, const int*, const double*, const int*);
void ilaver_(int* major, int* minor, int* patch);
}

namespace dsl::detail {

/// Each argument has room for 64 bits, so these calls are safe with either kind.
inline bool blas_has_32_bit_integers() {
  // On a little-endian machine, 64 bits make this length negative, and the result 0.
  alignas(std::int64_t) const std::array<int, 2> length = {1, -1}, step = {1, 0};
  const double one = 1;
  if (ddot_(length.data(), &one, step.data(), &one, step.data()) != 1) return false;
  alignas(std::int64_t) std::array<int, 2> version = {-1, -1};
  ilaver_(version.data(), version.data(), version.data());
  return version[1] == -1;
}

inline void check_blas_integers() {
  if (never_destroyed([] { return blas_has_32_bit_integers(); })) return;
  throw Error(
      "the BLAS or LAPACK in this process has 64-bit integers (ILP64), but SparseFuse needs one "
      "with 32-bit integers");
}

}  // namespace dsl::detail
