#include "graph/gradients/reach.hpp"

#include "graph/build.hpp"

namespace dsl::detail {

Reach lines_reached(Graph& graph, const Node& node, const CotangentTerm& g, Reduction reduction) {
  const Node& value = graph[g.value];
  if (!g.reach && (!value.sparse() || value.pattern == node.pattern)) return {};
  return reduced(graph, reduction, g.reach_node(graph));
}

CotangentTerm guarded_by_rows(const Pullback& at, NodeId value) {
  const Reach rows = lines_reached(at.graph, at.node, at.g, reductions::row_sum);
  return {rows ? guarded(at.graph, *rows, value) : value, rows, at.g.from_parts};
}

}  // namespace dsl::detail
