// What an operation's gradient rule is given, and what it returns.
#pragma once

#include <variant>

#include "graph/gradients/part_cotangents.hpp"

namespace dsl::detail {

/// A term of an operand's cotangent: none, one for all of the operand, or one for a part of it.
using Pulled = std::variant<std::monostate, CotangentTerm, PartCotangent>;

/// A term `g` of the cotangent of a node, on its way to the operand at `position`.
struct Pullback {
  Graph& graph;
  NodeId id;
  const Node& node;
  const CotangentTerm& g;
  std::size_t position;
  const std::vector<bool>& implicit;  ///< by node: whether it may never have to be formed

  const Node& operand() const { return graph.operand(node, position); }

  /// For an operation that only copies, drops or adds up elements, so that `move` serves for the
  /// term's value and for its reach.
  template <class Move>
  Pulled moved(const Move& move) const {
    return g.moved(graph, move);
  }
};

/// The result does not vary with the operands, as far as gradients go.
inline Pulled no_gradient(const Pullback& /*at*/) { return {}; }

/// Each element of the result is that of the operand.
inline Pulled unchanged_gradient(const Pullback& at) {
  return at.moved([](NodeId g) { return g; });
}

/// For a node that takes the `box` of its operand.
Pulled gradient_of_part(const Pullback& at, const Box& box);

/// For an operation that only rules make, after gradients are taken. Throws `Error`.
Pulled never_differentiated(const Pullback& at);

/// The operands that gradients flow to. A solve's matrix stands in the place of its LU.
NodeList differentiable_operands(const Graph& graph, const Node& node);

}  // namespace dsl::detail
