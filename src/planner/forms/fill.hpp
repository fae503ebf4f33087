// Sparse plus fill: a matrix as its entries on a pattern, and one value, row or column elsewhere.
//
// The entries are computed as written, and the fill counts once for each absent position. It is
// never added to them as a correction, which would cancel, and would spread an infinite fill.
#pragma once

#include <optional>

#include "planner/forms/forms.hpp"
#include "planner/forms/wide_arithmetic.hpp"
#include "planner/rules/support.hpp"

namespace dsl::detail {

struct SparsePlusFill {
  /// Of a node whose form has a fill, or of its transpose.
  SparsePlusFill(const Forms& forms, NodeId id, bool flips);

  /// For each row, in `double`, which counts exactly.
  NodeId absent_counts(Graph& graph) const;
  /// What the absent positions add to the product with `x`, whose rows have that support.
  Wide absent_times(const WideArithmetic& wide, const Wide& x, const Support& support = {}) const;
  /// The `max`, `min` or `row_max`. The fill must not differ between columns.
  NodeId extreme(Graph& graph, Reduction reduction) const;

  std::optional<NodeId> entries;  ///< none if no sparse operand has a part in it
  NodeId fill = 0;
  Extents shape;

 private:
  Wide absent_sums(const WideArithmetic& wide, const Wide& x) const;
  Wide absent_sums_weighted_by_fill(const WideArithmetic& wide, const Wide& x, NodeId read) const;
};

}  // namespace dsl::detail
