// Seeing through `repeat`, for those who can read each member of a batch several times.
#pragma once

#include "graph/build.hpp"

namespace dsl::detail {

/// The batch that the node repeats member by member, or else the node itself.
inline NodeId without_repeats(Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (node.op() != Op::reshape || graph.operand(node).op() != Op::gather) return id;
  const Node& gather = graph.operand(node);
  const PatternFormula list = graph.patterns[graph.operand(gather).pattern];
  if (list.op != PatternOp::repeating || gather.shape.batch != 1 || list.rows != node.shape.batch ||
      list.rows != list.cols * list.arguments[0])
    return id;
  return with_shape(graph, gather.operands[1], {list.cols, node.shape.rows, node.shape.cols});
}

}  // namespace dsl::detail
