#include "planner/rules/sparse_products.hpp"

#include "graph/build.hpp"
#include "graph/sparse_factors.hpp"
#include "ir/operand.hpp"
#include "planner/cost.hpp"
#include "planner/rules/rules.hpp"

namespace dsl::detail {
namespace {

bool is_sparse_product(const Graph& graph, const Node& node) {
  return node.op() == Op::product && graph.operand(node, 0).sparse() &&
         graph.operand(node, 1).sparse();
}

/// Whether the pattern is that of all of the product's terms.
bool has_all_terms(Graph& graph, const Node& product, PatternId pattern) {
  const PatternId whole =
      graph.patterns.product(graph.operand(product, 0).pattern, graph.operand(product, 1).pattern);
  return pattern == whole || graph.patterns.built_as(pattern) == whole;
}

/// The mask of a product that is computed where it meets one.
PatternId mask_of(Graph& graph, const Node& product) {
  const PatternFormula formula = graph.patterns[product.pattern];
  if (formula.op != PatternOp::intersect) return no_pattern;
  if (has_all_terms(graph, product, formula.a)) return formula.b;
  return has_all_terms(graph, product, formula.b) ? formula.a : no_pattern;
}

/// Whether the left factor names so few rows of the right one, as a search's frontier does, that
/// transposing that for dot products would be most of the work.
bool reads_few_rows(const Graph& graph, const Node& product) {
  const bool is_transposed =
      graph.patterns[graph.operand(product, 1).pattern].op == PatternOp::transpose;
  const MatrixSize a = matrix_size(graph, product.operands[0]);
  return !is_transposed && names_few_rows(a.rows, a.cols, a.entries);
}

/// `weights` is none, or is read at the product's pattern.
Rewritten summed_at_mask(Rewriter& rewriter, NodeId id, NodeId weights) {
  Graph& graph = rewriter.graph;
  const Node& product = graph[id];
  if (!is_sparse_product(graph, product) || product.pinned() || rewriter.shared(id)) return {};
  const PatternId mask = mask_of(graph, product);
  const MatrixSize b = matrix_size(graph, product.operands[1]);
  if (mask == no_pattern || !is_worth_transposing(b.rows, b.cols, b.entries) ||
      reads_few_rows(graph, product))
    return {};

  if (weights == none) {
    weights = constant(graph, product.dtype, 1, product.shape, mask);
  } else {
    const Node& selected = graph[weights];
    if (selected.operation != Operation{Op::realign}) return {};
    weights = selected.operands[0];
    if (graph[weights].pattern != mask || graph[weights].shape != product.shape) return {};
  }
  NodeList operands = rows_to_pair(graph, product.operands);
  operands.push_back(weights);
  return graph.add({{Op::masked_spgemm_sum}, product.dtype, {}, no_pattern, operands});
}

Rewritten sum_inside_product(Rewriter& rewriter, NodeId id) {
  const Node& node = rewriter.graph[id];
  if (!node.is(reductions::sum) || node.pinned()) return {};
  const Node& terms = rewriter.graph.operand(node);
  if (!terms.is(Function::multiply)) return summed_at_mask(rewriter, node.operands[0], none);
  if (rewriter.shared(node.operands[0])) return {};
  for (const std::size_t side : {0, 1}) {
    if (const Rewritten sum =
            summed_at_mask(rewriter, terms.operands[side], terms.operands[1 - side]))
      return sum;
  }
  return {};
}

}  // namespace

NodeId sparse_product_form(Graph& graph, const Node& node) {
  const NodeId a = node.operands[0], b = node.operands[1];
  const bool whole = has_all_terms(graph, node, node.pattern);
  const auto as = [&](const Operation& operation, const NodeList& operands) {
    return graph.add({operation, node.dtype, node.shape, node.pattern, operands});
  };
  if (!whole && !reads_few_rows(graph, node) &&
      dots_pay(matrix_size(graph, a), matrix_size(graph, b),
               graph.patterns.stats(node.pattern).entries)) {
    return as({Op::masked_spgemm}, rows_to_pair(graph, node.operands));
  }
  return as({Op::spgemm, attr::AllTerms{whole}}, affordable_factors(graph, node.operands));
}

const Rule rules::sum_masked_product{
    "sum-masked-product", "a masked sparse product is summed as it is computed, and never stored",
    "outside as_written, and its terms are added in double", sum_inside_product};

}  // namespace dsl::detail
