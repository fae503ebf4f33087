// Patterns that a rule gives, which take no memory until a kernel needs their entries listed.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "graph/patterns/pattern_table.hpp"
#include "runtime/memory/device_copies.hpp"

namespace dsl::detail {

/// Squares along the diagonal.
struct DiagonalBlocks {
  /// Where each starts, in order, and then the extent.
  explicit DiagonalBlocks(std::vector<Index> given);

  /// The end of the block that holds the row, which follows its start.
  const Index* end_of(Index row) const { return &*std::ranges::upper_bound(corners, row); }

  std::vector<Index> corners;
  Index identity;
  DeviceCopies gpu_corners;
};

/// The positions (i, j) with `lowest <= j - i <= highest`: a diagonal, a triangle, or all.
struct Band {
  Index rows = 0, cols = 0;
  Index lowest = -rows, highest = cols;
  std::shared_ptr<const DiagonalBlocks> blocks = nullptr;  ///< if set, only those within them

  bool operator==(const Band&) const = default;

  // The columns of a row.
  Index first(Index row) const {
    return std::clamp<Index>(saturating_sum(row, lowest), blocks ? blocks->end_of(row)[-1] : 0,
                             cols);
  }
  Index last(Index row) const {
    return std::max(first(row), std::min(saturating_sum(row + 1, highest),
                                         blocks ? *blocks->end_of(row) : cols));
  }

  Index longest_column_bound() const;
};

/// The band that a formula gives, if it has no operands or they are these bands.
std::optional<Band> band_of(const PatternFormula& formula, const Band* a, const Band* b);

}  // namespace dsl::detail
