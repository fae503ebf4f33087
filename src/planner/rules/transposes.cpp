// Moving transposes to where they cost nothing: onto leaves, or against each other.
#include <algorithm>

#include "graph/build.hpp"
#include "graph/op_table.hpp"
#include "planner/rules.hpp"
#include "planner/rules/implicit.hpp"
#include "planner/rules/scaling.hpp"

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
    pays = under_mask || node.sparse() || as_scaling(graph, inner) ||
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

/// A factor that is never formed has no memory to be read the other way, even if it is shared.
Rewritten fold_into_implicit_factor(Graph& graph, const Node& node) {
  NodeList factors = node.operands;
  for (NodeId& id : factors) {
    if (graph[id].op() != Op::transpose || !is_implicit(graph, id)) continue;
    if (graph.operand(graph[id]).op() == Op::transpose) continue;
    Node pushed = graph[transpose_below(graph, graph[id])];
    for (NodeId& term : pushed.operands) {
      if (graph[term].op() == Op::transpose && graph.operand(graph[term]).op() == Op::dense)
        term = transpose_below(graph, graph[term]);
    }
    id = graph.add(pushed);
  }
  return rebuilt(graph, node, factors);
}

Rewritten fold_into_reduction(Graph& graph, const Node& node) {
  const Node& operand = graph.operand(node);
  if (operand.op() != Op::transpose || node.pinned()) return {};
  const NodeId inner = operand.operands[0];
  if (is_total(node.op())) return reduced(graph, node.op(), inner);
  // A sparse column sum needs the transposed pattern either way.
  if (node.op() == Op::row_sum && operand.sparse()) return {};
  return transposed(graph,
                    reduced(graph, node.op() == Op::row_sum ? Op::col_sum : Op::row_sum, inner));
}

Rewritten fold_transpose(Rewriter& rewriter, NodeId id) {
  const Node& node = rewriter.graph[id];
  if (node.op() == Op::transpose) return fold_into_operand(rewriter, id);
  if (node.op() == Op::product) return fold_into_implicit_factor(rewriter.graph, node);
  if (node.op() == Op::map || node.op() == Op::cholesky_factor)
    return fold_between_maps(rewriter, node);
  if (is_total(node.op()) || node.op() == Op::row_sum || node.op() == Op::col_sum) {
    return fold_into_reduction(rewriter.graph, node);
  }
  return {};
}

}  // namespace

const Rule rules::fold_transpose{"fold-transpose", "a transpose becomes a way to read an operand",
                                 exact, detail::fold_transpose};

}  // namespace dsl::detail
