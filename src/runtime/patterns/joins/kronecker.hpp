// The pattern of a Kronecker product.
#pragma once

#include <array>

#include "runtime/patterns/pattern.hpp"

namespace dsl::detail {

struct KroneckerPattern {
  Index bytes() const;

  PatternPtr pattern;
  /// For each factor, a list: its stored element that goes into each entry.
  std::array<PatternPtr, 2> elements;
};

/// A dense factor has no pattern.
struct KroneckerFactor {
  const Pattern* pattern;
  Index rows, cols;
};

/// It is remembered while the factors' patterns live. Throws `MemoryError`.
std::shared_ptr<const KroneckerPattern> kronecker_pattern(const KroneckerFactor& a,
                                                          const KroneckerFactor& b);

}  // namespace dsl::detail
