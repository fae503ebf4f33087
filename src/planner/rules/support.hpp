// The rows of a dense product that a sparse factor reaches. The others are 0 by structure: nothing
// was multiplied to make them, so a rewrite must not multiply them by a NaN or an infinity.
#pragma once

#include <optional>

#include "graph/build.hpp"
#include "graph/shapes.hpp"

namespace dsl::detail {

/// A vector that is not 0 at the rows that are reached, or nothing if all may be.
using Support = std::optional<NodeId>;

/// The support of `sparse` times an operand that has the given one.
inline NodeId support_of_product(Graph& graph, NodeId sparse, const Support& of_operand) {
  const Node& node = graph[sparse];
  const NodeId ones =
      constant(graph, node.dtype, 1, {1, node.shape.rows, node.shape.cols}, node.pattern);
  if (!of_operand) return reduced(graph, Op::row_sum, ones);
  return product(graph, ones, converted(graph, *of_operand, node.dtype));
}

/// `a`, with 0 in the rows or columns outside `support`.
inline NodeId kept_within(Graph& graph, const Support& support, NodeId a) {
  if (!support) return a;
  const Node& node = graph[a];
  return elementwise(graph, Function::where,
                     {converted(graph, *support, node.dtype), a, constant(graph, node.dtype, 0)},
                     broadcast(node.shape, graph[*support].shape), node.pattern);
}

}  // namespace dsl::detail
