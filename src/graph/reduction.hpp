// What a reduction runs over, and how it combines elements.
#pragma once

#include <array>
#include <cstdint>
#include <limits>

#include "dsl/semiring.hpp"

namespace dsl::detail {

/// The elements that go into one result.
enum class Axis : std::uint8_t { all, row, column, batch };

/// Each has its identity and its operation in codegen/prelude/combiners.hpp.
enum class Monoid : std::uint8_t {
  sum,
  max,
  min,
  peak,  ///< a maximum that may drop NaN, which is faster where a later sum carries the NaN anyway
};

constexpr double identity_of(Monoid monoid) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (monoid == Monoid::sum) return 0;
  return monoid == Monoid::min ? infinity : -infinity;
}

constexpr const char* name_of(Monoid monoid) {
  return std::array{"sum", "max", "min", "peak"}[static_cast<std::size_t>(monoid)];
}

/// A mean is a sum, which is then divided.
constexpr Monoid monoid_for(Reduce reduce) {
  return reduce == Reduce::max ? Monoid::max : reduce == Reduce::min ? Monoid::min : Monoid::sum;
}

struct Reduction {
  Axis axis = Axis::all;
  Monoid monoid = Monoid::sum;  ///< only a sum runs down columns or across a batch

  bool operator==(const Reduction&) const = default;
};

namespace reductions {
inline constexpr Reduction sum{Axis::all, Monoid::sum};
inline constexpr Reduction max{Axis::all, Monoid::max};
inline constexpr Reduction min{Axis::all, Monoid::min};
inline constexpr Reduction row_sum{Axis::row, Monoid::sum};
inline constexpr Reduction row_max{Axis::row, Monoid::max};
inline constexpr Reduction col_sum{Axis::column, Monoid::sum};
inline constexpr Reduction batch_sum{Axis::batch, Monoid::sum};
}  // namespace reductions

}  // namespace dsl::detail
