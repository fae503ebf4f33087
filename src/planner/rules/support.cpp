#include "planner/rules/support.hpp"

#include "graph/sizes/shapes.hpp"

namespace dsl::detail {
namespace {

/// Of an outer product that has become elementwise: its column, on side 0, or its row.
std::optional<NodeId> outer_factor(const Graph& graph, const Node& node, std::size_t side) {
  if (!node.is(Function::multiply) || node.sparse()) return {};
  const auto along = side == 0 ? &Extents::rows : &Extents::cols;
  for (const std::size_t at : {0, 1}) {
    if (graph.operand(node, at).shape.*along != 1 && graph.operand(node, 1 - at).shape.*along == 1)
      return node.operands[at];
  }
  return {};
}

}  // namespace

NodeId support_of_product(Graph& graph, NodeId sparse, const Support& of_operand) {
  const Node& node = graph[sparse];
  const NodeId ones = ones_at(graph, node.dtype, node.pattern);
  if (!of_operand) return reduced(graph, reductions::row_sum, ones);
  return product(graph, ones, converted(graph, *of_operand, node.dtype));
}

Support support_at_end(Graph& graph, NodeId id, std::size_t side) {
  const bool of_columns = side == 1;
  std::vector<NodeId> sparse_run;
  while (true) {
    // A selection, such as the guard on an inner product, keeps zeros where they are.
    while (graph[id].is(Function::where) && is_zero(graph.operand(graph[id], 2)) &&
           graph.operand(graph[id], 1).shape == graph[id].shape)
      id = graph[id].operands[1];
    if (graph[id].op() == Op::transpose) {
      id = graph[id].operands[0], side = 1 - side;
      continue;
    }
    if (const std::optional<NodeId> factor = outer_factor(graph, graph[id], side);
        factor && sparse_run.empty()) {
      id = *factor;
      continue;
    }
    if (graph[id].op() != Op::product || graph[id].sparse()) break;
    const NodeId outer = graph[id].operands[side];
    if (graph[outer].sparse()) {
      sparse_run.push_back(side == 0 ? outer : flipped(graph, outer));
      id = graph[id].operands[1 - side];
    } else if (sparse_run.empty()) {
      id = outer;
    } else {
      break;
    }
  }
  Support support;
  for (auto factor = sparse_run.rbegin(); factor != sparse_run.rend(); ++factor)
    support = support_of_product(graph, *factor, support);
  if (support && of_columns) support = transposed(graph, *support);
  return support;
}

NodeId kept_within(Graph& graph, const Support& support, NodeId a) {
  if (!support) return a;
  const Node& node = graph[a];
  return elementwise(graph, Function::where,
                     {converted(graph, *support, node.dtype), a, constant(graph, node.dtype, 0)},
                     broadcast(node.shape, graph[*support].shape), node.pattern);
}

Support flipped(Graph& graph, const Support& support) {
  return support ? Support(flipped(graph, *support)) : std::nullopt;
}

}  // namespace dsl::detail
