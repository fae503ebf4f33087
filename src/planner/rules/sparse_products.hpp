// The kernel forms of a product of two sparse operands.
#pragma once

#include "graph/graph.hpp"

namespace dsl::detail {

/// `node` as an `spgemm` or a `masked_spgemm`.
NodeId sparse_product_form(Graph& graph, const Node& node);

}  // namespace dsl::detail
