// The pattern of a stack.
#pragma once

#include <span>

#include "runtime/patterns/pattern_builder.hpp"

namespace dsl::detail {

struct PlacedPattern {
  const Pattern* pattern;
  Index row, col;  ///< of its corner
};

/// Each row of the result must meet its parts from left to right.
PatternPtr stacked_pattern(const PatternRequest& request, std::span<const PlacedPattern> parts);

}  // namespace dsl::detail
