// The gradient rule of each core operation.
#pragma once

#include <optional>

#include "graph/graph.hpp"

namespace dsl::detail {

/// The matrix that a raw factor was made from; any other node is returned as it is.
NodeId before_factoring(const Graph& graph, NodeId id);

/// The operands that gradients flow to. A solve's matrix stands in the place of its LU.
NodeList differentiable_operands(const Graph& graph, const Node& node);

/// What `g`, a term of the cotangent of `id`, gives the one of those at `position`.
std::optional<NodeId> pull_back(Graph& graph, NodeId id, NodeId g, std::size_t position);

// The rules for some families, which `pull_back` calls.
NodeId pulled_through_product(Graph& graph, const Node& node, NodeId g, std::size_t side);
NodeId pulled_through_factorization(Graph& graph, NodeId id, NodeId g, std::size_t position);

}  // namespace dsl::detail
