// Moving transposes to where they cost nothing: onto leaves, or against each other.
#include <algorithm>

#include "graph/build.hpp"
#include "planner/rules/rules.hpp"

namespace dsl::detail {
namespace {

/// The transpose `node` as an operation on its operand's transposed operands.
NodeId transpose_below(Graph& graph, const Node& node) {
  Node pushed = graph.operand(node);
  pushed.shape = node.shape;
  pushed.pattern = node.pattern;
  for (NodeId& operand : pushed.operands) operand = transposed(graph, operand);
  if (pushed.op() == Op::product) std::swap(pushed.operands[0], pushed.operands[1]);
  return graph.add(pushed);
}

/// `-a`, or `a` times or over a scalar.
bool is_scaling(const Graph& graph, const Node& node) {
  const bool by_scalar =
      (node.is(Function::multiply) || node.is(Function::divide)) &&
      std::ranges::any_of(node.operands, [&](NodeId id) { return graph[id].scalar(); });
  return by_scalar || node.is(Function::negate);
}

Rewritten fold_into_operand(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph;
  const Node &node = graph[id], &operand = graph.operand(node);
  const NodeId inner = node.operands[0];
  if (operand.op() == Op::transpose) return operand.operands[0];

  // Moving it below something that is computed anyway would compute that twice.
  const bool under_mask = !rewriter.needed_whole(inner);
  if (rewriter.shared(inner) && !under_mask) return {};
  const auto is_transpose = [&](NodeId of) { return graph[of].op() == Op::transpose; };
  const auto is_dense = [&](NodeId of) { return !graph[of].sparse(); };
  bool pays = false;
  if (operand.op() == Op::map || operand.op() == Op::cast) {
    // Otherwise a dense transpose is a free view, and the map may fuse with what is below it.
    pays = under_mask || node.sparse() || is_scaling(graph, operand) ||
           std::ranges::any_of(operand.operands, is_transpose);
  } else if (operand.op() == Op::product) {
    pays = std::ranges::any_of(operand.operands, is_dense);
  } else {
    pays = operand.op() == Op::sample || (operand.op() == Op::dense && under_mask);
  }
  return pays ? Rewritten(transpose_below(graph, node)) : std::nullopt;
}

/// A transpose between a map and its reader would keep them from fusing.
Rewritten fold_between_maps(Rewriter& rewriter, const Node& node) {
  Graph& graph = rewriter.graph;
  NodeList operands = node.operands;
  for (NodeId& id : operands) {
    const Node& operand = graph[id];
    if (operand.op() == Op::transpose && graph.operand(operand).op() == Op::map &&
        operand.shape == node.shape && !rewriter.shared(operand.operands[0])) {
      id = transpose_below(graph, operand);
    }
  }
  return rebuilt(graph, node, operands);
}

Rewritten fold_into_reduction(Graph& graph, const Node& node) {
  const Node& operand = graph.operand(node);
  if (operand.op() != Op::transpose || node.pinned()) return {};
  const NodeId inner = operand.operands[0];
  if (node.is_total()) return reduced(graph, node.get<Reduction>(), inner);
  // A sparse column sum needs the transposed pattern either way.
  if (node.is(reductions::row_sum) && operand.sparse()) return {};
  return transposed(
      graph,
      reduced(graph, node.is(reductions::row_sum) ? reductions::col_sum : reductions::row_sum,
              inner));
}

Rewritten fold_transpose(Rewriter& rewriter, NodeId id) {
  const Node& node = rewriter.graph[id];
  if (node.op() == Op::transpose) return fold_into_operand(rewriter, id);
  if (node.op() == Op::map || node.op() == Op::cholesky) return fold_between_maps(rewriter, node);
  if (node.is_total() || node.is(reductions::row_sum) || node.is(reductions::col_sum)) {
    return fold_into_reduction(rewriter.graph, node);
  }
  return {};
}

}  // namespace

const Rule rules::fold_transpose{"fold-transpose", "a transpose becomes a way to read an operand",
                                 exact, detail::fold_transpose};

}  // namespace dsl::detail
