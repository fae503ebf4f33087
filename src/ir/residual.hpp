// How a `product_residual` is computed.
#pragma once

#include "dsl/detail/operation.hpp"

namespace dsl::detail {

/// The error of a two-word sum grows with the square of its length, so longer ones use three.
inline constexpr Index longest_two_word_sum = 32;

}  // namespace dsl::detail
