#include "planner/rules/norms.hpp"

#include "planner/rules/rules.hpp"

namespace dsl::detail {
namespace {

Rewritten norm_form(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph;
  const Node& node = graph[id];
  if (node.op() != Op::norm) return {};
  return norm_by_sums(graph, node, [&](NodeId squares) {
    const NodeId sum = reduced(graph, {node.get<Axis>(), Monoid::sum}, squares);
    return sum == squares ? sum : in_order(graph, graph[sum], node.order());
  });
}

}  // namespace

const Rule rules::norm_as_sums{{}, {}, exact, norm_form};

}  // namespace dsl::detail
