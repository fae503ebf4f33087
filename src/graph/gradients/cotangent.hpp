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

struct CotangentTerm {
  NodeId value = 0;
  /// A node of either form that is 0 at the elements which the loss leaves out, and positive at
  /// the others. It tells those from a cotangent that merely is 0, and is computed only if a slope
  /// needs guarding. Without it, nothing that `value` stores is left out.
  std::optional<NodeId> reach = {};
  /// What is left out lies outside the blocks or members of a batch that were read.
  bool from_parts = false;

  /// The reach as a node even if it is everywhere, on the pattern of a sparse `value`.
  NodeId reach_node(Graph& graph) const;

  /// The term after an operation that only moves, drops or adds up elements.
  template <class Move>
  CotangentTerm moved(Graph& graph, const Move& move) const {
    const NodeId to = move(value);
    return CotangentTerm{to, move(reach_node(graph)), from_parts}.simplified(graph);
  }

  /// Without a reach that is plainly everywhere.
  CotangentTerm simplified(const Graph& graph) const;
};

struct Cotangent {
  std::optional<CotangentTerm> dense;
  std::optional<CotangentTerm> sparse;

  /// Adds a term to the cotangent of `node`.
  void add(Graph& graph, const Node& node, const CotangentTerm& term);
  /// All of it, with the shape and pattern of `node`.
  NodeId whole(Graph& graph, const Node& node) const;
};

/// The sum of two terms of one form.
CotangentTerm sum_of(Graph& graph, const CotangentTerm& a, const CotangentTerm& b);

/// `value` where `reach` is not 0, and 0 elsewhere, even in the place of NaN.
NodeId guarded(Graph& graph, NodeId reach, NodeId value);

/// A term of the cotangent of `node`, with nothing outside the positions that `node` stores.
NodeId confined(Graph& graph, const Node& node, NodeId term);

/// A term of the cotangent of `node`, with the shape and pattern of `node`.
NodeId spread_over(Graph& graph, const Node& node, NodeId term);

/// A term for a node of shape `from`, summed along the extents that `to` was broadcast in.
NodeId summed_to(Graph& graph, NodeId term, const Extents& from, const Extents& to);

/// A term for an operation that may broadcast `operand`, and keeps only the positions it stores.
NodeId summed_for(Graph& graph, const Node& node, const Node& operand, NodeId term);

}  // namespace dsl::detail
