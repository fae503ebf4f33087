// Working on a sparse matrix in place of its vector of values.
#include "graph/build.hpp"
#include "planner/rules/rules.hpp"

namespace dsl::detail {
namespace {

Rewritten push_values_down(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph;
  const Node& node = graph[id];
  if (node.op() != Op::with_values && !node.is_total()) return {};
  const Node& values = graph.operand(node);
  if (values.op() == Op::values) {
    const NodeId sparse = values.operands[0];
    if (node.is_total()) return reduced(graph, node.get<Reduction>(), sparse);
    if (graph[sparse].pattern == node.pattern) return sparse;
  }
  if (node.is_total() || values.op() != Op::map || values.sparse() ||
      rewriter.shared(node.operands[0]))
    return {};

  NodeList operands = values.operands;
  for (NodeId& operand : operands) {
    const Extents& shape = graph[operand].shape;
    if (shape.rows != values.shape.rows || graph[operand].scalar()) continue;
    operand = view_of(graph, node.operation, operand,
                      {shape.batch, node.shape.rows, node.shape.cols}, node.pattern);
  }
  return elementwise(graph, values.operation.function, operands, node.shape, node.pattern);
}

}  // namespace

const Rule rules::push_values{"push-values",
                              "work on a vector of values is done on the entries themselves", exact,
                              push_values_down};

}  // namespace dsl::detail
