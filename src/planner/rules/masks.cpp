// Pushing masks down, so that only the masked positions are ever computed.
#include "graph/build.hpp"
#include "planner/cost.hpp"
#include "planner/rules/rules.hpp"

namespace dsl::detail {
namespace {

/// The operand of a node that only selects some of its positions.
const Node* masked_operand(const Graph& graph, const Node& node) {
  if (node.op() != Op::sample && node.op() != Op::realign) return nullptr;
  if (graph.patterns[node.pattern].op == PatternOp::full) return nullptr;
  const Node& operand = graph.operand(node);
  const bool selects =
      node.op() == Op::sample
          ? operand.shape.rows == node.shape.rows && operand.shape.cols == node.shape.cols
          : graph.patterns.is_subset(node.pattern, operand.pattern) &&
                node.operation == Operation{Op::realign};
  return selects ? &operand : nullptr;
}

/// The same, unless the operand is computed whole anyway: reading it is then cheaper, and gives
/// every reader the same rounding.
const Node* avoidable_operand(const Rewriter& rewriter, const Node& node) {
  const Node* operand = masked_operand(rewriter.graph, node);
  return operand != nullptr && !rewriter.needed_whole(node.operands[0]) ? operand : nullptr;
}

/// A product that is read at positions which only overlap its own, as a term of a masked sum is, is
/// masked by them first.
Rewritten mask_overlap(Rewriter& rewriter, const Node& node) {
  Graph& graph = rewriter.graph;
  if (node.operation != Operation{Op::realign} || rewriter.needed_whole(node.operands[0]))
    return {};
  const Node& operand = graph.operand(node);
  if (operand.shape != node.shape || !graph.patterns.stats(operand.pattern).has_product) return {};
  const PatternId overlap = graph.patterns.intersect(operand.pattern, node.pattern);
  if (overlap == operand.pattern || overlap == node.pattern) return {};
  return rebuilt(graph, node, {at_pattern(graph, node.operands[0], overlap, node.shape)});
}

/// `operand`'s operation, computed at the positions of `mask`.
NodeId computed_at(Graph& graph, const Node& mask, const Node& operand) {
  return graph.add({operand.operation, mask.dtype, mask.shape, mask.pattern, operand.operands});
}

Rewritten push_mask_down(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph;
  const Node& node = graph[id];
  const Node* operand = avoidable_operand(rewriter, node);
  if (operand == nullptr) return mask_overlap(rewriter, node);
  if (operand->op() == Op::constant || is_generator(operand->op())) {
    return at_pattern(graph, node.operands[0], node.pattern, node.shape);
  }
  switch (operand->op()) {
    case Op::map:
      return elementwise(graph, operand->operation.function, operand->operands, node.shape,
                         node.pattern);
    case Op::sample:
    case Op::realign: return computed_at(graph, node, *operand);
    case Op::reduce:
      if (!operand->reduces(Axis::batch)) return {};
      [[fallthrough]];
    case Op::cast: {
      const NodeId inner = operand->operands[0];
      const NodeId masked = at_pattern(graph, inner, node.pattern, graph[inner].shape);
      const NodeId result =
          graph.add({operand->operation, node.dtype, operand->shape, node.pattern, {masked}});
      return at_pattern(graph, result, node.pattern, node.shape);
    }
    default: return {};
  }
}

Rewritten read_sparse_under_mask(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph;
  const Node& node = graph[id];
  const Node* operand = masked_operand(graph, node);
  if (operand == nullptr || operand->op() != Op::dense) return {};
  return at_pattern(graph, operand->operands[0], node.pattern, node.shape);
}

/// `OfDense` picks products of two dense operands, or else those with a sparse one, or a semiring.
template <bool OfDense>
Rewritten mask_product(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph;
  const Node& node = graph[id];
  const Node* operand = avoidable_operand(rewriter, node);
  if (operand == nullptr) return {};
  if (operand->op() == Op::semiring_product && !OfDense) return computed_at(graph, node, *operand);
  if (operand->op() != Op::product) return {};
  const MatrixSize a = matrix_size(graph, operand->operands[0]);
  const MatrixSize b = matrix_size(graph, operand->operands[1]);
  if (OfDense != (!a.sparse && !b.sparse)) return {};
  if (a.sparse != b.sparse &&
      product_work(a, b, matrix_size(graph, id).entries).cost > product_work(a, b).cost) {
    return {};
  }
  return computed_at(graph, node, *operand);
}

}  // namespace

const Rule rules::push_mask{"push-mask", "elementwise work is done at the masked positions only",
                            exact, push_mask_down};

const Rule rules::mask_reads_sparse{"mask-reads-sparse",
                                    "a sparse operand under a mask is never made dense", exact,
                                    read_sparse_under_mask};

const Rule rules::masked_product_to_sddmm{
    "masked-product-to-sddmm", "one dot product for each stored entry, and no dense product", exact,
    mask_product<true>};

const Rule rules::mask_sparse_product{"mask-sparse-product",
                                      "a sparse product is computed at the masked positions only",
                                      exact, mask_product<false>};

}  // namespace dsl::detail
