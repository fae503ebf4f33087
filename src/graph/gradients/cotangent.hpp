// Cotangents, kept as small as they can be.
//
// The cotangent of a node is a sum of terms, each a node of one of two forms:
//   dense    of any shape that broadcasts to the node's. If the node is sparse, it counts only at
//            the stored positions.
//   sparse   on a subset of the node's positions, even if the node is dense. Nothing outside them
//            is computed, so a mask keeps the backward pass small and free of 0 times infinity.
#pragma once

#include <optional>

#include "graph/graph.hpp"

namespace dsl::detail {

struct Cotangent {
  std::optional<NodeId> dense;
  std::optional<NodeId> sparse;

  /// Adds a term to the cotangent of `node`.
  void add(Graph& graph, const Node& node, NodeId term);
  /// All of it, with the shape and pattern of `node`.
  NodeId whole(Graph& graph, const Node& node) const;
};

/// A term of the cotangent of `node`, with nothing outside the positions that `node` stores.
NodeId confined(Graph& graph, const Node& node, NodeId term);

/// A term of the cotangent of `node`, with the shape and pattern of `node`.
NodeId spread_over(Graph& graph, const Node& node, NodeId term);

/// A term for a node of shape `from`, summed along the extents that `to` was broadcast in.
NodeId summed_to(Graph& graph, NodeId term, const Shape& from, const Shape& to);

}  // namespace dsl::detail
