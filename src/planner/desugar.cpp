#include "planner/desugar.hpp"

#include <algorithm>
#include <set>

#include "graph/build.hpp"
#include "graph/gradients/backward.hpp"
#include "graph/ops/definition.hpp"

namespace dsl::detail {
namespace {

constexpr NodeId no_core_node = -1;

/// The nodes that are computed beneath one of the `fences`, in ascending order.
template <class GraphType, class Code>
std::vector<NodeId> beneath_fences(const GraphType& graph, std::vector<NodeId> nodes, Code fence) {
  std::erase_if(nodes, [&](NodeId id) { return graph[id].op() != fence; });
  return nodes.empty() ? nodes : graph.reachable(nodes);
}

NodeId core_form(const Desugaring& it) {
  const WrittenNode& node = it.node;
  const WrittenDefinition& definition = definition_of(node.op());
  const auto has_nothing = [&](NodeId operand) { return it.graph[operand].shape.empty(); };
  if (node.shape.empty() ||
      (!definition.takes_empty_operands && std::ranges::any_of(it.operands, has_nothing)))
    return constant(it.graph, node.dtype, definition.value_of_nothing, node.shape, node.pattern);
  return definition.desugar(it);
}

/// Pins the order of all that desugaring has put beneath an `as_written`, and takes away each
/// `detach` and `solution`, which had to last until the outermost gradient was taken.
std::vector<NodeId> with_marks_settled(Graph& graph, std::span<const NodeId> roots) {
  const std::vector<NodeId> pinned = beneath_fences(graph, graph.reachable(roots), Op::as_written);
  return transformed(graph, roots, [&](const Node& node, NodeId id) {
    if (node.op() == Op::detach || node.op() == Op::solution) return node.operands[0];
    return node.has_order() && std::ranges::binary_search(pinned, id)
               ? in_order(graph, node, Order::pinned)
               : graph.add(node);
  });
}

/// The outputs that the value may read go with the value, so that they go on sharing its nodes.
void prepare_value(NodeId value, std::span<const NodeId> outputs, std::vector<NodeId>& forms,
                   const Preparation& prepare) {
  std::vector<NodeId> together = {value}, roots = {forms[value]};
  for (const NodeId output : outputs) {
    if (output >= value) continue;
    together.push_back(output);
    roots.push_back(forms[output]);
  }
  roots = prepare(std::move(roots));
  for (std::size_t place = 0; place < roots.size(); ++place) forms[together[place]] = roots[place];
}

}  // namespace

std::vector<NodeId> desugar(const WrittenGraph& written, std::span<const NodeId> outputs,
                            Graph& graph, const Preparation& before_differentiating) {
  const std::vector<NodeId> nodes = written.reachable(outputs);
  // A gradient takes on the pin of its product, so products are pinned from the start.
  const std::vector<NodeId> pinned = beneath_fences(written, nodes, WrittenOp::as_written);

  std::vector<Index> differentiated;
  for (const NodeId id : nodes) {
    if (written[id].op() == WrittenOp::grad)
      differentiated.push_back(written[written[id].operands.back()].get<attr::Slot>().index);
  }
  BackwardPasses backward(graph, differentiated);

  std::vector<NodeId> forms(written.size(), no_core_node);
  std::set<NodeId> prepared;
  for (const NodeId id : nodes) {
    NodeList operands = written[id].operands;
    if (written[id].op() == WrittenOp::grad && prepared.insert(operands[0]).second)
      prepare_value(operands[0], outputs, forms, before_differentiating);
    for (NodeId& operand : operands) operand = forms[operand];
    const Order order = std::ranges::binary_search(pinned, id) ? Order::pinned : Order::free;
    forms[id] = core_form({graph, written[id], operands, order, backward});
  }

  const auto is_mark = [&](NodeId id) {
    return written[id].op() == WrittenOp::detach || written[id].op() == WrittenOp::as_written ||
           written[id].op() == WrittenOp::iterative_solve;
  };
  if (std::ranges::none_of(nodes, is_mark)) return forms;
  std::vector<NodeId> roots;
  roots.reserve(nodes.size());
  for (const NodeId id : nodes) roots.push_back(forms[id]);
  roots = with_marks_settled(graph, roots);
  for (std::size_t place = 0; place < nodes.size(); ++place) forms[nodes[place]] = roots[place];
  return forms;
}

}  // namespace dsl::detail
