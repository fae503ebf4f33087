#include "graph/sparse_factors.hpp"

#include "graph/build.hpp"

namespace dsl::detail {
namespace {

/// The same values on a pattern with the same entries in the same order.
NodeId reindexed(Graph& graph, NodeId id, PatternId pattern) {
  const Node& node = graph[id];
  if (node.pattern == pattern) return id;
  const Extents shape{node.shape.batch, node.shape.rows, graph.patterns[pattern].cols};
  return graph.add({{Op::with_values}, node.dtype, shape, pattern, {id}});
}

}  // namespace

NodeList rows_to_pair(Graph& graph, const NodeList& factors) {
  const NodeId a = factors[0], b = factors[1];
  const auto [left, right] = graph.patterns.factors(graph[a].pattern, graph[b].pattern);
  return {reindexed(graph, a, left),
          reindexed(graph, flipped(graph, b), graph.patterns.transpose(right))};
}

NodeList affordable_factors(Graph& graph, const NodeList& factors) {
  const PatternId a = graph[factors[0]].pattern;
  if (graph.patterns.factors(a, graph[factors[1]].pattern).first == a) return factors;
  const NodeList renumbered = rows_to_pair(graph, factors);
  return {renumbered[0], transposed(graph, renumbered[1])};
}

}  // namespace dsl::detail
