// Taking away the marks that `as_written` and reordering leave, once they have done their work.
#include "graph/build.hpp"
#include "planner/rules/rules.hpp"
#include "planner/rules/support.hpp"

namespace dsl::detail {
namespace {

Rewritten without_fence(Rewriter& rewriter, NodeId id) {
  const Node& node = rewriter.graph[id];
  return node.op() == Op::as_written ? Rewritten(node.operands[0]) : std::nullopt;
}

/// A sparse factor's empty rows and columns are zeros in a dense result. In the written order they
/// may never have been multiplied, so in the new one they must not meet a NaN either.
NodeId skipping_absent_entries(Graph& graph, const Node& node, NodeId plain) {
  const NodeId a = node.operands[0], b = node.operands[1];
  const NodeId product =
      rebuilt(graph, graph[plain],
              {kept_within(graph, flipped(graph, support_at_end(graph, b, 0)), a),
               kept_within(graph, flipped(graph, support_at_end(graph, a, 1)), b)});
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
