// Solving instead of inverting, and taking note of which factors are checked for failure.
#include "graph/build.hpp"
#include "graph/ops/decompositions.hpp"
#include "planner/rules/rules.hpp"

namespace dsl::detail {
namespace {

Rewritten solve_for_product(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph;
  const Node& node = graph[id];
  if (node.op() != Op::product || node.sparse() || node.pinned()) return {};
  for (const std::size_t side : {0, 1}) {
    const bool negates = graph.operand(node, side).is(Function::negate);
    const Node& operand =
        negates ? graph.operand(graph.operand(node, side)) : graph.operand(node, side);
    const bool transposes = operand.op() == Op::transpose;
    const Node& inverse = transposes ? graph.operand(operand) : operand;
    NodeId other = node.operands[1 - side];
    if (inverse.op() != Op::lu_inverse || graph[other].sparse()) continue;

    // B * inverse(A) is the transpose of solve(A.t(), B.t()).
    if (side == 1) other = transposed(graph, other);
    const Operation solve{Op::lu_solve, attr::Transposed{transposes != (side == 1)}};
    const Extents shape{node.shape.batch, graph[other].shape.rows, graph[other].shape.cols};
    const NodeId solved =
        graph.add({solve, node.dtype, shape, no_pattern, {inverse.operands[0], other}});
    const NodeId result = side == 1 ? transposed(graph, solved) : solved;
    return negates ? elementwise(graph, Function::negate, {result}) : result;
  }
  return {};
}

/// This comes last, when the factor's node is final. Its users then all share it.
Rewritten note_check(Rewriter& rewriter, NodeId id) {
  const Node& node = rewriter.graph[id];
  if (const NodeId plain = without_decomposition_mark(rewriter.graph, id); plain != id)
    return plain;
  if (node.op() != Op::checked) return {};
  rewriter.checks.push_back(
      {node.operands[0], node.operands[1], static_cast<int>(node.get<attr::Slot>().index)});
  return node.operands[0];
}

}  // namespace

const Rule rules::inverse_to_solve{
    "inverse-to-solve", "a solve is cheaper and more accurate than a product with an inverse",
    "outside as_written, and no scalar is moved", solve_for_product};

const Rule rules::collect_checks{{}, {}, exact, note_check};

}  // namespace dsl::detail
