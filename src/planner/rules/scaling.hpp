// Recognising `a * s`, `s * a`, `a / s` and `-a`, which commute with products and sums.
#pragma once

#include <optional>

#include "graph/build.hpp"

namespace dsl::detail {

struct Scaling {
  NodeId node;
  std::size_t position;  ///< of the scaled operand
  NodeId scaled;

  /// The same scaling, of another operand.
  NodeId applied_to(Graph& graph, NodeId other) const {
    NodeList operands = graph[node].operands;
    operands[position] = other;
    return elementwise(graph, graph[node].operation.function, operands);
  }
};

inline std::optional<Scaling> as_scaling(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const bool by_scalar = node.is(Function::multiply) || node.is(Function::divide);
  if (node.scalar() || (!by_scalar && !node.is(Function::negate))) return {};
  const std::size_t position = node.is(Function::multiply) && graph.operand(node).scalar() ? 1 : 0;
  const Node& scaled = graph.operand(node, position);
  if (by_scalar && !graph.operand(node, 1 - position).scalar()) return {};
  if (scaled.shape != node.shape || scaled.pattern != node.pattern) return {};
  return Scaling{id, position, node.operands[position]};
}

}  // namespace dsl::detail
