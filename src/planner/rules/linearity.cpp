// Using linearity to apply a large matrix, such as `S + U * V.t() / n`, without forming it.
#include "graph/build.hpp"
#include "planner/cost.hpp"
#include "planner/rules.hpp"
#include "planner/rules/scaling.hpp"

namespace dsl::detail {
namespace {

constexpr int linear_search_depth = 6;

bool is_dense_sum(const Node& node) {
  return !node.sparse() && (node.is(Function::add) || node.is(Function::subtract));
}

bool broadcasts_within(const Node& term, const Node& sum) {
  return term.shape.rows != sum.shape.rows || term.shape.cols != sum.shape.cols;
}

/// The values that define a dense node through scalings, sums and products: what applying it
/// term by term reads for each column of the other operand.
double implicit_size(const Graph& graph, NodeId id, int depth = linear_search_depth) {
  const Node& node = graph[id];
  const auto size = [&](NodeId of) { return factor_of(graph, of).size(); };
  if (depth == 0 || node.sparse()) return size(id);
  if (is_expansive_product(graph, id)) return size(node.operands[0]) + size(node.operands[1]);
  if (const auto scaling = as_scaling(graph, id)) {
    return implicit_size(graph, scaling->scaled, depth - 1);
  }
  if (!is_dense_sum(node)) return size(id);
  double total = 0;
  for (const NodeId term : node.operands) {
    total += graph[term].op() == Op::dense ? size(graph[term].operands[0])
                                           : implicit_size(graph, term, depth - 1);
  }
  return total;
}

bool is_implicit(const Graph& graph, NodeId id) {
  return implicit_size(graph, id) < factor_of(graph, id).size();
}

/// A product with an inverse, or its transpose, becomes a solve once no scalar is in the way.
bool is_inverse(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  return (node.op() == Op::transpose ? graph.operand(node) : node).op() == Op::lu_inverse;
}

/// The product with one operand replaced.
NodeId product_with(Graph& graph, const Node& node, std::size_t side, NodeId operand) {
  return side == 0 ? product(graph, operand, node.operands[1])
                   : product(graph, node.operands[0], operand);
}

Rewritten hoist_scalar_from_product(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph;
  const Node& node = graph[id];
  if (node.op() != Op::product) return {};
  for (const std::size_t side : {0, 1}) {
    const auto scaling = as_scaling(graph, node.operands[side]);
    if (!scaling || graph[scaling->scaled].sparse()) continue;
    NodeList operands = node.operands;
    operands[side] = scaling->scaled;
    const bool other_is_sparse = graph[operands[1 - side]].sparse();
    const bool gathered = other_is_sparse || (node.sparse() && side == 1);
    if (gathered && other_is_sparse && !rewriter.shared(scaling->node)) {
      // On the entries, not on the result: an empty row stays 0 whatever the scalar is.
      operands[1 - side] = scaling->applied_to(graph, operands[1 - side]);
      return rebuilt(graph, node, operands);
    }
    if (is_implicit(graph, scaling->scaled) || is_inverse(graph, scaling->scaled) ||
        (gathered && !rewriter.shared(scaling->node))) {
      return scaling->applied_to(graph, rebuilt(graph, node, operands));
    }
  }
  return {};
}

/// One term of the sum on `side` of the product `node`, times the other operand.
NodeId applied_term(Graph& graph, const Node& node, std::size_t side, NodeId id) {
  const Node &term = graph[id], &sum = graph.operand(node, side);
  if (term.op() == Op::dense && !broadcasts_within(term, sum) &&
      !graph.operand(node, 1 - side).sparse()) {
    return product_with(graph, node, side, term.operands[0]);
  }
  const auto inner = side == 0 ? &Shape::cols : &Shape::rows;
  if (term.shape.*inner == sum.shape.*inner) return product_with(graph, node, side, id);
  const NodeId totals =
      reduced(graph, side == 0 ? Op::col_sum : Op::row_sum, node.operands[1 - side]);
  return elementwise(graph, Function::multiply, {id, totals});
}

Rewritten distribute_product_over_sum(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph;
  const Node& node = graph[id];
  if (node.op() != Op::product || node.sparse()) return {};
  for (const std::size_t side : {0, 1}) {
    const Node& sum = graph.operand(node, side);
    if (!is_dense_sum(sum) || !is_implicit(graph, node.operands[side])) continue;
    // Each term writes a result, which must not outweigh the sum that is no longer formed.
    if (2 * factor_of(graph, id).size() > factor_of(graph, node.operands[side]).size()) continue;
    NodeList terms = sum.operands;
    for (NodeId& term : terms) term = applied_term(graph, node, side, term);
    return elementwise(graph, sum.operation.function, terms, node.shape, no_pattern);
  }
  return {};
}

bool is_ones(const Node& node) {
  return node.op() == Op::constant && !node.sparse() && constant_value(node) == 1;
}

/// A sum is a product with ones, which the other rules then push inwards. What is left of it,
/// on a plain operand, becomes a sum again.
Rewritten push_sum(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph;
  const Node& node = graph[id];
  const auto has_structure = [&](NodeId of) {
    return is_implicit(graph, of) || (is_whole_product(graph, graph[of]) && !rewriter.shared(of));
  };
  if (is_whole_product(graph, node)) {
    const NodeId a = node.operands[0], b = node.operands[1];
    const auto is_ones_of = [&](NodeId of, Index extent) {
      return is_ones(graph[of]) && extent == 1 && graph[of].shape.batch == 1;
    };
    if (is_ones_of(b, node.shape.cols) && !has_structure(a)) return reduced(graph, Op::row_sum, a);
    if (is_ones_of(a, node.shape.rows) && !has_structure(b)) return reduced(graph, Op::col_sum, b);
    return {};
  }
  if (node.op() != Op::sum && node.op() != Op::row_sum && node.op() != Op::col_sum) return {};
  const NodeId a = node.operands[0];
  const Shape& shape = graph[a].shape;
  if (const auto scaling = as_scaling(graph, a);
      scaling && graph[a].sparse() && !rewriter.shared(a) && has_structure(scaling->scaled)) {
    return scaling->applied_to(graph, reduced(graph, node.op(), scaling->scaled));
  }
  if (shape.rows == 1 || shape.cols == 1 || !has_structure(a)) return {};
  if (node.op() == Op::col_sum) {
    return product(graph, constant(graph, node.dtype, 1, {1, 1, shape.rows}), a);
  }
  const NodeId rows = product(graph, a, constant(graph, node.dtype, 1, {1, shape.cols, 1}));
  return node.op() == Op::sum ? reduced(graph, Op::sum, rows) : rows;
}

}  // namespace

const Rule rules::hoist_scalar{"hoist-scalar", "a scalar multiplies the smaller side of a product",
                               hoist_scalar_from_product};

const Rule rules::distribute_product{"distribute-product",
                                     "a sum of sparse and low-rank terms is applied term by term",
                                     distribute_product_over_sum};

const Rule rules::push_sum_through_product{
    "push-sum-through-product", "summing a factor first makes the product thin", push_sum};

}  // namespace dsl::detail
