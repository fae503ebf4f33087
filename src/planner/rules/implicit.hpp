// Recognising large dense matrices that small ones define, such as `S + U * V.t() / n`.
#pragma once

#include "planner/cost.hpp"
#include "planner/rules/scaling.hpp"

namespace dsl::detail {

inline constexpr int linear_search_depth = 6;

inline bool is_dense_sum(const Node& node) {
  return !node.sparse() && (node.is(Function::add) || node.is(Function::subtract));
}

/// The values that define a dense node through scalings, sums and products: what applying it
/// term by term reads for each column of the other operand.
inline double implicit_size(const Graph& graph, NodeId id, int depth = linear_search_depth) {
  const Node& node = graph[id];
  const auto size = [&](NodeId of) { return factor_of(graph, of).size(); };
  if (depth == 0 || node.sparse()) return size(id);
  if (node.op() == Op::transpose) return implicit_size(graph, node.operands[0], depth - 1);
  if (is_expansive_product(graph, id)) return size(node.operands[0]) + size(node.operands[1]);
  if (const auto scaling = as_scaling(graph, id)) {
    return implicit_size(graph, scaling->scaled, depth - 1);
  }
  if (!is_dense_sum(node)) return size(id);
  double total = 0;
  for (const NodeId term : node.operands) {
    total += graph[term].op() == Op::dense ? size(graph[term].operands[0])
                                           : implicit_size(graph, term, depth - 1);
  }
  return total;
}

inline bool is_implicit(const Graph& graph, NodeId id) {
  return implicit_size(graph, id) < factor_of(graph, id).size();
}

}  // namespace dsl::detail
