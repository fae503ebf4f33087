// Arithmetic on sizes that does not overflow.
#pragma once

#include <limits>

#include "dsl/detail/types.hpp"

namespace dsl::detail {

inline constexpr Index max_index = std::numeric_limits<Index>::max();

/// For sizes, which are never negative. A saturated one fails every memory check.
inline Index saturating_product(Index a, Index b) {
  Index product = 0;
  return __builtin_mul_overflow(a, b, &product) ? max_index : product;
}

inline Index saturating_sum(Index a, Index b) {
  Index sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? max_index : sum;
}

inline Index ceil_div(Index a, Index b) { return a / b + (a % b != 0 ? 1 : 0); }

inline constexpr Index cache_line = 64;

inline Index in_whole_lines(Index bytes) {
  return saturating_product(ceil_div(bytes, cache_line), cache_line);
}

}  // namespace dsl::detail
