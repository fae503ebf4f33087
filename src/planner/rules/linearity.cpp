// Using linearity to apply a large matrix, such as `S + U * V.t() / n`, without forming it.
#include <algorithm>

#include "graph/build.hpp"
#include "planner/cost.hpp"
#include "planner/rules.hpp"
#include "planner/rules/implicit.hpp"
#include "planner/rules/scaling.hpp"

namespace dsl::detail {
namespace {

bool broadcasts_within(const Node& term, const Node& sum) {
  return term.shape.rows != sum.shape.rows || term.shape.cols != sum.shape.cols;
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
  if (node.op() != Op::product || node.pinned()) return {};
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
  if (node.op() != Op::product || node.sparse() || node.pinned()) return {};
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

/// The `sum`, `row_sum` or `col_sum` of `hadamard(A * B, P)`, where both are implicit: P meets one
/// factor, and the thin result meets the other. Scalings on the way come out of the sum.
Rewritten summed_without_forming(Graph& graph, Op reduction, NodeId id,
                                 int depth = linear_search_depth) {
  const Node& node = graph[id];
  const auto scaled = [&](const Scaling& scaling, NodeId terms) -> Rewritten {
    const Rewritten sum =
        depth > 0 ? summed_without_forming(graph, reduction, terms, depth - 1) : std::nullopt;
    return sum ? Rewritten(scaling.applied_to(graph, *sum)) : std::nullopt;
  };
  if (node.sparse()) return {};
  if (const auto scaling = as_scaling(graph, id)) return scaled(*scaling, scaling->scaled);
  const auto is_large_and_implicit = [&](NodeId of) {
    return graph[of].shape == node.shape && is_implicit(graph, of);
  };
  if (!node.is(Function::multiply) || !std::ranges::all_of(node.operands, is_large_and_implicit))
    return {};
  for (const std::size_t side : {0, 1}) {
    const NodeId own = node.operands[side], other = node.operands[1 - side];
    if (const auto scaling = as_scaling(graph, own))
      return scaled(*scaling, elementwise(graph, Function::multiply, {scaling->scaled, other}));
    if (!is_expansive_product(graph, own)) continue;
    const NodeId a = graph[own].operands[0], b = graph[own].operands[1];
    const NodeList thin = reduction == Op::col_sum
                              ? NodeList{b, product(graph, flipped(graph, a), other)}
                              : NodeList{a, product(graph, other, flipped(graph, b))};
    return reduced(graph, reduction, elementwise(graph, Function::multiply, thin));
  }
  return {};
}

/// A sum is a product with ones, which the other rules then push inwards. What is left of it,
/// on a plain operand, becomes a sum again.
Rewritten push_sum(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph;
  const Node& node = graph[id];
  if (node.pinned()) return {};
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
  if (shape.rows == 1 || shape.cols == 1) return {};
  if (!has_structure(a)) return summed_without_forming(graph, node.op(), a);
  if (node.op() == Op::col_sum) {
    return product(graph, constant(graph, node.dtype, 1, {1, 1, shape.rows}), a);
  }
  const NodeId rows = product(graph, a, constant(graph, node.dtype, 1, {1, shape.cols, 1}));
  return node.op() == Op::sum ? reduced(graph, Op::sum, rows) : rows;
}

}  // namespace

const Rule rules::hoist_scalar{"hoist-scalar", "a scalar multiplies the smaller side of a product",
                               "always", hoist_scalar_from_product};

const Rule rules::distribute_product{"distribute-product",
                                     "a sum of sparse and low-rank terms is applied term by term",
                                     "always", distribute_product_over_sum};

const Rule rules::push_sum_through_product{"push-sum-through-product",
                                           "summing a factor first makes the product thin",
                                           "always", push_sum};

}  // namespace dsl::detail
