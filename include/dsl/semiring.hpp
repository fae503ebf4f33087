// The ways to combine and reduce terms, for `product` and `scatter_rows`.
#pragma once

#include <cstdint>

namespace dsl {

/// How several values become one.
enum class Reduce : std::uint8_t { sum, mean, max, min };

/// How an element of each factor become a term.
enum class Combine : std::uint8_t {
  times,
  plus,
  min,
  max,
  first,   ///< the left factor's element
  second,  ///< the right factor's
  pair,    ///< 1
};

/// What takes the place of the sum and the multiplication in a matrix product.
struct Semiring {
  Reduce reduce = Reduce::sum;       ///< not `mean`
  Combine combine = Combine::times;  ///< of `a(i, k)` and `b(k, j)`
  /// Whether both parts are equal.
  bool operator==(const Semiring&) const = default;
};

inline constexpr Semiring min_plus{Reduce::min, Combine::plus};    ///< shortest paths
inline constexpr Semiring max_plus{Reduce::max, Combine::plus};    ///< longest paths
inline constexpr Semiring max_times{Reduce::max, Combine::times};  ///< likeliest paths
inline constexpr Semiring max_min{Reduce::max, Combine::min};      ///< widest paths

}  // namespace dsl
