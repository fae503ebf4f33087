// The matrix product, and the forms that it takes for each mix of dense and sparse operands.
#include "graph/build.hpp"
#include "graph/gradients/derivatives.hpp"
#include "graph/gradients/reach.hpp"
#include "graph/ops/definition.hpp"
#include "graph/sizes/shapes.hpp"
#include "graph/sparse_factors.hpp"

namespace dsl::detail {
namespace {

Shape product_shape(const OperandCheck& check) {
  const Shape &a = check.a(), &b = check.b();
  if (a.cols != b.rows)
    check.misfit(fmt::format("the inner sizes {} and {} differ", a.cols, b.rows));
  return {check.batch(), a.rows, b.cols};
}

NodeId desugar_product(const Desugaring& it) {
  Desugaring affordable = it;
  if (it.node.sparse()) affordable.operands = affordable_factors(it.graph, it.operands);
  return affordable.add_in_order({Op::product});
}

template <class NodeType>
Text spell_product(const Spelling<NodeType>& of) {
  return of.infix("*", Text::multiplicative);
}

enum class RightFactor : bool { plain, transposed };

/// Whether the node's first two operands multiply into `shape`.
bool factors_fit(const Graph& graph, const Node& node, const Extents& shape, RightFactor form) {
  const Extents& a = graph.operand(node, 0).shape;
  Extents b = graph.operand(node, 1).shape;
  if (form == RightFactor::transposed) std::swap(b.rows, b.cols);
  return a.cols == b.rows && shape == Extents{shape.batch, a.rows, b.cols} &&
         broadcast(a.batch, shape.batch) == shape.batch &&
         broadcast(b.batch, shape.batch) == shape.batch;
}

/// The first three say whether each factor, and the result, are sparse.
template <bool Left, bool Right, bool Result, RightFactor Form = RightFactor::plain>
bool is_product_of(const Graph& graph, const Node& node) {
  return graph.operand(node, 0).sparse() == Left && graph.operand(node, 1).sparse() == Right &&
         node.sparse() == Result && factors_fit(graph, node, node.shape, Form);
}

/// Whether it is `a.t() * b`, with `b` and the result dense.
template <bool SparseLeft>
bool is_transposed_product(const Graph& graph, const Node& node) {
  const Node &a = graph.operand(node, 0), &b = graph.operand(node, 1);
  return a.sparse() == SparseLeft && !b.sparse() && !node.sparse() &&
         a.shape.rows == b.shape.rows &&
         node.shape == Extents{broadcast(a.shape.batch, b.shape.batch), a.shape.cols, b.shape.cols};
}

double flops_of_transposed_product(const Costing& of) {
  return 2 * of.result.batch * of.a().entries * of.result.cols;
}

double flops_of_whole_product(const Costing& of) {
  return 2 * of.result.batch * even_terms(of.a(), of.operands[1]);
}

/// Of one dot product of two sparse rows for each entry of `mask`.
double flops_of_sparse_dots(const Costing& of, const MatrixSize& mask) {
  const MatrixSize &a = of.a(), &b = of.operands[1];
  return 2 * mask.size() * std::min(a.entries / a.rows, b.entries / b.rows);
}

double flops_of_residual(const Costing& of) {
  const MatrixSize &a = of.a(), &b = of.operands[1];
  const bool two_words =
      of.node.get<attr::Word>().count == 1 && a.entries <= longest_two_word_sum * a.rows;
  const double terms =
      of.result.sparse && !b.sparse ? of.result.entries * a.cols : even_terms(a, b);
  return (two_words ? 10 : 22) * of.result.batch * terms;
}

/// The rows of the left factor, or the columns of the right one, that go into what `g` reaches.
Reach outer_lines_reached(Graph& graph, const Node& node, const CotangentTerm& g,
                          std::size_t side) {
  const Reach lines =
      lines_reached(graph, node, g, side == 0 ? reductions::row_sum : reductions::col_sum);
  if (!lines) return {};
  const Extents& shape = graph[*lines].shape;
  return summed_to(graph, *lines, {node.shape.batch, shape.rows, shape.cols},
                   {graph.operand(node, side).shape.batch, shape.rows, shape.cols});
}

/// The columns of the left factor, or the rows of the right one, that a sparse factor reads.
Reach inner_lines_reached(Graph& graph, const Node& node, const CotangentTerm& g,
                          std::size_t side) {
  const Node& other = graph.operand(node, 1 - side);
  // The pattern of a product may be far too large to build.
  if (!other.sparse() || graph.patterns.stats(other.pattern).has_product) return {};
  NodeId read =
      constant(graph, node.dtype, 1, {1, other.shape.rows, other.shape.cols}, other.pattern);
  if (const Reach lines = outer_lines_reached(graph, node, g, 1 - side))
    read = guarded(graph, *lines, read);
  const NodeId counts = transposed(
      graph, reduced(graph, side == 0 ? reductions::row_sum : reductions::col_sum, read));
  const Extents& shape = graph[counts].shape;
  if (shape.batch <= graph.operand(node, side).shape.batch) return counts;
  return summed_to(graph, counts, shape, {1, shape.rows, shape.cols});
}

/// For C = A * B, A gets g * B.t() and B gets A.t() * g. A sparse factor gets that at its pattern
/// only.
NodeId pulled_through_product(Graph& graph, const Node& node, NodeId g, std::size_t side) {
  const Node &a = graph.operand(node, 0), &b = graph.operand(node, 1), &own = side == 0 ? a : b;
  const NodeId other = node.operands[1 - side];
  // Every term of a whole product lands on a stored position, so its pattern is not needed.
  const bool whole =
      a.sparse() && b.sparse() && node.pattern == graph.patterns.product(a.pattern, b.pattern);
  if (!whole) g = confined(graph, node, g);

  const auto summed = side == 0 ? &Extents::cols : &Extents::rows;
  const auto kept = side == 0 ? &Extents::rows : &Extents::cols;
  NodeId term = 0;
  if (graph[g].shape.*summed != node.shape.*summed) {
    // It is the same all along the sum, and so comes out of it.
    const NodeId totals =
        reduced(graph, side == 0 ? reductions::row_sum : reductions::col_sum, other);
    term = scaled_by(graph, g, transposed(graph, totals));
  } else {
    NodeList factors = {g, flipped(graph, other)};
    if (side == 1) std::swap(factors[0], factors[1]);
    if (own.sparse() && graph[g].shape.*kept == node.shape.*kept) {
      const Extents shape{broadcast(graph[g].shape.batch, graph[other].shape.batch), own.shape.rows,
                          own.shape.cols};
      term = graph.add({{Op::product}, own.dtype, shape, own.pattern, factors});
    } else {
      term = product(graph, factors[0], factors[1]);
    }
    term = in_order(graph, graph[term], node.order());
  }
  return summed_to(graph, term, {node.shape.batch, own.shape.rows, own.shape.cols}, own.shape);
}

Pulled product_gradient(const Pullback& at) {
  Graph& graph = at.graph;
  const Node& node = at.node;
  const bool densifies = graph.avoids_sparse_products && !node.sparse() &&
                         graph.operand(node, 1 - at.position).sparse();
  const CotangentTerm g =
      densifies ? at.g.moved(graph, [&](NodeId term) { return densified(graph, term); }) : at.g;
  const std::size_t side = at.position;
  // A guard would make the planner form a matrix that it could otherwise apply term by term.
  const auto may_guard = [&](NodeId id) {
    return graph[id].sparse() ? !graph.patterns.stats(graph[id].pattern).has_product
                              : !at.implicit[id];
  };

  // What lies outside a part stays unread, and so does what a sparse factor hid before the chain
  // was reordered. For other reaches, which a `relu` has too, that is not worth a copy of the
  // factor.
  Node safe = node;
  NodeId& other = safe.operands[1 - side];
  const bool was_hidden =
      node.order() == Order::reassociated || (g.from_parts && graph[other].op() != Op::product);
  if (was_hidden && may_guard(other)) {
    const Reach lines = outer_lines_reached(graph, node, g, 1 - side);
    if (lines && !graph[*lines].scalar()) other = guarded(graph, *lines, other);
  }
  CotangentTerm term{pulled_through_product(graph, safe, g.value, side)};
  if (!may_guard(node.operands[side])) return term;

  const Node &own = graph.operand(node, side), &value = graph[term.value];
  const Reach outer = outer_lines_reached(graph, node, g, side);
  const Reach inner = inner_lines_reached(graph, node, g, side);
  term.reach = inner ? inner : outer;
  term.from_parts = g.from_parts && !inner;
  if (inner && outer && (value.sparse() || !own.sparse())) {
    term.reach =
        elementwise(graph, Function::where, {*outer, *inner, constant(graph, node.dtype, 0)},
                    own.shape, value.pattern);
  }
  return term.simplified(graph);
}

}  // namespace

constinit const WrittenDefinition written::product{
    .operands = 2,
    .footprint = Footprint::row_and_column,
    .check_kinds =
        [](const OperandCheck& check) {
          check.needs(check.kind(0) != Kind::scalar && check.kind(1) != Kind::scalar,
                      "vectors or matrices; a scalar multiplies elementwise");
        },
    .shape = product_shape,
    .desugar = desugar_product,
    .pattern = [](const PatternInference& of) { return of.patterns.product(of.first, of.last); },
    .spelling = spell_product,
};

// It may have any pattern, and is then computed at those positions only.
constinit const Definition core::product{
    .operands = 2,
    .is_well_formed =
        [](const Graph& graph, const Node& node) {
          const bool both_sparse =
              graph.operand(node, 0).sparse() && graph.operand(node, 1).sparse();
          return (node.sparse() || !both_sparse) &&
                 factors_fit(graph, node, node.shape, RightFactor::plain);
        },
    .flops = flops_of_whole_product,
    .pullback = product_gradient,
    .has_order = true,
    .spelling = spell_product,
};

constinit const Definition core::sddmm{
    .operands = 2,
    .is_well_formed = is_product_of<false, false, true, RightFactor::transposed>,
    .flops = [](const Costing& of) { return 2 * of.result.size() * of.a().cols; },
    .pullback = never_differentiated,
    .lifetime = made_by_rules,
    .spelling = as_call_at_pattern,
};

constinit const Definition core::tall_product{
    .operands = 2,
    .is_well_formed = is_product_of<false, false, false>,
    .flops = flops_of_whole_product,
    .pullback = never_differentiated,
    .lifetime = made_by_rules,
    .name = [](const Operation&) -> std::string { return "product"; },
    .spelling = spell_product,
};

constinit const Definition core::gram{
    .operands = 2,
    .is_well_formed = is_transposed_product<false>,
    .flops = flops_of_transposed_product,
    .pullback = never_differentiated,
    .lifetime = made_by_rules,
};

constinit const Definition core::transposed_spmm{
    .operands = 2,
    .is_well_formed = is_transposed_product<true>,
    .flops = flops_of_transposed_product,
    .pullback = never_differentiated,
    .lifetime = made_by_rules,
};

constinit const Definition core::spmm{
    .operands = 2,
    .is_well_formed = is_product_of<true, false, false>,
    .flops = flops_of_whole_product,
    .pullback = never_differentiated,
    .lifetime = made_by_rules,
};

constinit const Definition core::sampled_spmm{
    .operands = 2,
    .is_well_formed = is_product_of<true, false, true>,
    .flops = [](const Costing& of) { return 2 * of.result.size() * of.a().entries / of.a().rows; },
    .pullback = never_differentiated,
    .lifetime = made_by_rules,
    .spelling = as_call_at_pattern,
};

constinit const Definition core::spgemm{
    .operands = 2,
    .is_well_formed = is_product_of<true, true, true>,
    .flops = flops_of_whole_product,
    .pullback = never_differentiated,
    .lifetime = made_by_rules,
    .spelling = as_call_at_pattern,
};

constinit const Definition core::masked_spgemm{
    .operands = 2,
    .is_well_formed = is_product_of<true, true, true, RightFactor::transposed>,
    .flops = [](const Costing& of) { return flops_of_sparse_dots(of, of.result); },
    .pullback = never_differentiated,
    .lifetime = made_by_rules,
    .spelling = as_call_at_pattern,
};

constinit const Definition core::masked_spgemm_sum{
    .operands = 3,
    .is_well_formed =
        [](const Graph& graph, const Node& node) {
          return node.scalar() &&
                 std::ranges::all_of(node.operands,
                                     [&](NodeId id) { return graph[id].sparse(); }) &&
                 factors_fit(graph, node, graph.operand(node, 2).shape, RightFactor::transposed);
        },
    .flops = [](const Costing& of) { return flops_of_sparse_dots(of, of.operands[2]); },
    .pullback = never_differentiated,
    .lifetime = made_by_rules,
};

constinit const Definition core::product_residual{
    .operands = 3,
    .is_well_formed =
        [](const Graph& graph, const Node& node) {
          return node.dtype == DType::f64 && graph.operand(node, 2).type() == node.type() &&
                 graph.operand(node, 0).shape.cols == graph.operand(node, 1).shape.rows;
        },
    .flops = flops_of_residual,
    .pullback = never_differentiated,
    .lifetime = made_by_rules,
};

}  // namespace dsl::detail
