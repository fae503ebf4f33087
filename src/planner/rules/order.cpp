// Taking away the marks that `as_written` and reordering leave, once they have done their work.
#include "graph/build.hpp"
#include "planner/rules.hpp"
#include "planner/rules/support.hpp"

namespace dsl::detail {
namespace {

Rewritten without_fence(Rewriter& rewriter, NodeId id) {
  const Node& node = rewriter.graph[id];
  return node.op() == Op::as_written ? Rewritten(node.operands[0]) : std::nullopt;
}

/// The support of the rows (on side 0) or of the columns (on side 1) of a dense product, if a
/// sparse factor stands at that end of its chain.
Support support_at_end(Graph& graph, NodeId id, std::size_t side) {
  std::vector<NodeId> sparse_run;
  while (true) {
    // A selection, such as the guard on an inner product, keeps zeros where they are.
    while (graph[id].is(Function::where) && is_zero(graph.operand(graph[id], 2)) &&
           graph.operand(graph[id], 1).shape == graph[id].shape)
      id = graph[id].operands[1];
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
  if (support && side == 1) support = transposed(graph, *support);
  return support;
}

/// A sparse factor's empty rows and columns are zeros in a dense result. In the written order they
/// may never have been multiplied, so in the new one they must not meet a NaN either.
NodeId skipping_absent_entries(Graph& graph, const Node& node, NodeId plain) {
  const NodeId a = node.operands[0], b = node.operands[1];
  const auto across = [&](const Support& support) {
    return support ? Support(flipped(graph, *support)) : std::nullopt;
  };
  const NodeId product = rebuilt(graph, graph[plain],
                                 {kept_within(graph, across(support_at_end(graph, b, 0)), a),
                                  kept_within(graph, across(support_at_end(graph, a, 1)), b)});
  return kept_within(graph, support_at_end(graph, a, 0),
                     kept_within(graph, support_at_end(graph, b, 1), product));
}

Rewritten without_order(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph;
  const Node& node = graph[id];
  if (!node.has_order() || node.order() == Order::free) return {};
  const NodeId plain = in_order(graph, node, Order::free);
  return node.pinned() ? plain : skipping_absent_entries(graph, node, plain);
}

}  // namespace

const Rule rules::drop_fence{{}, {}, exact, without_fence};
const Rule rules::settle_order{{}, {}, exact, without_order};

}  // namespace dsl::detail
