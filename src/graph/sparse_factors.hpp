// The operands of a product of two sparse matrices, in the forms that its kernels read.
#pragma once

#include "graph/graph.hpp"

namespace dsl::detail {

/// The left factor and the right one's transpose, which share the inner dimension as columns.
NodeList rows_to_pair(Graph& graph, const NodeList& factors);

/// The factors, with the inner dimension renumbered if a transpose would dwarf them.
NodeList affordable_factors(Graph& graph, const NodeList& factors);

}  // namespace dsl::detail
