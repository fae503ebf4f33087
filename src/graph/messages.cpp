#include "graph/messages.hpp"

#include <algorithm>

#include "graph/ops/definition.hpp"

namespace dsl::detail {

bool is_dense_pointwise(const Node& node) {
  return !node.sparse() && node.shape.rows != 1 &&
         (node.op() == Op::map || definition_of(node.op()).nature == Nature::mark);
}

bool combines_listed_rows(const Node& node) {
  return node.op() == Op::gather || node.op() == Op::scatter || node.op() == Op::segment_softmax;
}

PatternId list_of_scatter(const Graph& graph, const Node& node) {
  if (node.op() != Op::scatter) return no_pattern;
  const PatternFormula sources = graph.patterns[graph.operand(node).pattern];
  const bool is_list =
      sources.op == PatternOp::transpose && graph.patterns.stats(sources.a).is_list;
  return is_list ? sources.a : no_pattern;
}

std::vector<bool> messages_among(const Graph& graph, std::span<const NodeId> outputs,
                                 const std::vector<bool>& stored) {
  const std::vector<NodeId> nodes = graph.reachable(outputs);
  std::vector<bool> messages(graph.size());
  const auto join = [&](NodeId id) { messages[id] = stored.empty() || !stored[id]; };
  const auto is_wide = [&](NodeId id) { return graph[id].shape.cols != 1; };
  for (const NodeId id : nodes) {
    const Node& node = graph[id];
    const auto passes_on = [&](NodeId operand) {
      return messages[operand] && is_wide(operand) && graph[operand].shape.rows == node.shape.rows;
    };
    if (((node.op() == Op::gather || node.op() == Op::segment_softmax) && node.shape.rows != 1) ||
        (is_dense_pointwise(node) && std::ranges::any_of(node.operands, passes_on)))
      join(id);
  }

  const std::vector<int> readers = graph.reader_counts(outputs);
  for (auto id = nodes.rbegin(); id != nodes.rend(); ++id) {
    const Node& node = graph[*id];
    const auto feed = [&](NodeId operand) {
      if (graph[operand].shape.rows == 1) return;
      if (is_wide(operand) || (!is_wide(*id) && readers[operand] == 1)) join(operand);
    };
    if (node.op() == Op::scatter || node.op() == Op::segment_softmax) feed(node.operands[1]);
    if (messages[*id] && is_dense_pointwise(node)) std::ranges::for_each(node.operands, feed);
  }
  return messages;
}

}  // namespace dsl::detail
