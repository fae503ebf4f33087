// Patterns that a rule gives, which take no memory until a kernel needs their entries listed.
#pragma once

#include <algorithm>
#include <optional>

#include "graph/patterns/pattern_table.hpp"

namespace dsl::detail {

/// The positions (i, j) with `lowest <= j - i <= highest`: a diagonal, a triangle, or all.
struct Band {
  Index rows = 0, cols = 0;
  Index lowest = -rows, highest = cols;

  bool operator==(const Band&) const = default;

  // The columns of a row.
  Index first(Index row) const { return std::clamp<Index>(saturating_sum(row, lowest), 0, cols); }
  Index last(Index row) const {
    return std::clamp<Index>(saturating_sum(row + 1, highest), first(row), cols);
  }
};

/// The band that a formula gives, if it has no operands or they are these bands.
inline std::optional<Band> band_of(const PatternFormula& formula, const Band* a, const Band* b) {
  const Index rows = formula.rows, cols = formula.cols, diagonal = formula.arguments[0];
  if (formula.op == PatternOp::full) return Band{rows, cols};
  if (formula.op == PatternOp::identity) return Band{rows, cols, 0, 0};
  if (a == nullptr) return {};
  if (formula.op == PatternOp::transpose) return Band{rows, cols, -a->highest, -a->lowest};
  if (formula.op == PatternOp::tril)
    return Band{rows, cols, a->lowest, std::min(a->highest, diagonal)};
  if (formula.op == PatternOp::triu)
    return Band{rows, cols, std::max(a->lowest, diagonal), a->highest};
  if (formula.op != PatternOp::intersect || b == nullptr) return {};
  return Band{rows, cols, std::max(a->lowest, b->lowest), std::min(a->highest, b->highest)};
}

}  // namespace dsl::detail
