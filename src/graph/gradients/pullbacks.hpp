// The gradient rule of each core operation.
#pragma once

#include "graph/graph.hpp"

namespace dsl::detail {

/// The matrix that a raw factor was made from; any other node is returned as it is.
NodeId before_factoring(const Graph& graph, NodeId id);

/// The operands that gradients flow to. A solve's matrix stands in the place of its LU.
NodeList differentiable_operands(const Graph& graph, const Node& node);

/// Whether each element of the result is a copy or a sum of the operand's.
bool only_moves_elements(Op op);

/// What `g`, a term of the cotangent of `id`, gives the one of those at `position`. Maps, products
/// and parts have functions of their own.
NodeId pull_back(Graph& graph, NodeId id, NodeId g, std::size_t position);

NodeId pulled_through_product(Graph& graph, const Node& node, NodeId g, std::size_t side);
NodeId pulled_through_factorization(Graph& graph, NodeId id, NodeId g, std::size_t position);

}  // namespace dsl::detail
