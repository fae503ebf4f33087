// Products that are elementwise operations in disguise, and fuse once they are written so.
#include "graph/build.hpp"
#include "planner/rules/rules.hpp"

namespace dsl::detail {
namespace {

bool is_diagonal_matrix(const Graph& graph, const Node& node) {
  return node.op() == Op::with_values && node.shape.rows == node.shape.cols &&
         graph.patterns[node.pattern].op == PatternOp::identity;
}

/// `SparseOperand` picks which products to take: a dense operand waits until chains are ordered,
/// since `A * (diag(v) * x)` beats scaling all of `A`.
template <bool SparseOperand>
Rewritten diagonal_as_scaling(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph;
  const Node& node = graph[id];
  if (node.op() != Op::product) return {};
  for (const std::size_t side : {0, 1}) {
    const Node& diagonal = graph.operand(node, side);
    const NodeId other = node.operands[1 - side];
    if (!is_diagonal_matrix(graph, diagonal) || graph[other].sparse() != SparseOperand) continue;
    if (node.pattern != graph[other].pattern) continue;
    const NodeId scale = side == 0 ? diagonal.operands[0] : transposed(graph, diagonal.operands[0]);
    return elementwise(graph, Function::multiply, {other, scale}, node.shape, node.pattern);
  }
  return {};
}

Rewritten outer_product(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph;
  const Node& node = graph[id];
  if (node.op() != Op::product || graph.operand(node).shape.cols != 1) return {};
  if (graph.operand(node, 0).sparse() || graph.operand(node, 1).sparse()) return {};
  return elementwise(graph, Function::multiply, node.operands, node.shape, node.pattern);
}

constexpr std::string_view diagonal_name = "diagonal-as-scaling";
constexpr std::string_view diagonal_why = "a diagonal factor scales rows or columns";

}  // namespace

const Rule rules::diagonal_scales_sparse{diagonal_name, diagonal_why, exact,
                                         diagonal_as_scaling<true>};
const Rule rules::diagonal_scales_dense{diagonal_name, diagonal_why, exact,
                                        diagonal_as_scaling<false>};

const Rule rules::outer_product_as_broadcast{"outer-product-as-broadcast",
                                             "a column times a row is an elementwise product",
                                             exact, outer_product};

}  // namespace dsl::detail
