// Following which elements a loss leaves out, so that their slopes, which may be infinite or NaN,
// never meet the 0 that they get.
#pragma once

#include "graph/gradients/pullback.hpp"

namespace dsl::detail {

using Reach = std::optional<NodeId>;

/// The rows (by `row_sum`) or columns (by `col_sum`) of `node` in which `g` reaches anything.
Reach lines_reached(Graph& graph, const Node& node, const CotangentTerm& g, Reduction reduction);

/// The gradient `value` of an operation that mixes the elements of each row, or all.
CotangentTerm guarded_by_rows(const Pullback& at, NodeId value);

}  // namespace dsl::detail
