// The core factorizations and solves of dense matrices, whose exact meanings are in
// graph/factorizations.hpp. Their gradients reuse the factor of the forward pass.
#include "graph/factorizations.hpp"

#include "graph/build.hpp"
#include "graph/gradients/derivatives.hpp"
#include "graph/ops/solving.hpp"
#include "graph/sizes/shapes.hpp"

namespace dsl::detail {
namespace {

/// Whether the node's first operand is a factor, with so many rows more than it has columns.
bool reads_factor(const Graph& graph, const Node& node, int more_rows) {
  const Node& factor = graph.operand(node);
  return !node.sparse() && !factor.sparse() && factor.shape.rows == factor.shape.cols + more_rows &&
         broadcast(factor.shape.batch, node.shape.batch) == node.shape.batch;
}

template <int MoreRows>
bool is_solution(const Graph& graph, const Node& node) {
  const Node& b = graph.operand(node, 1);
  return reads_factor(graph, node, MoreRows) && !b.sparse() &&
         b.shape.rows == graph.operand(node).shape.cols && node.shape.rows == b.shape.rows &&
         node.shape.cols == b.shape.cols;
}

/// A `substitute` or an `lu_solve`.
NodeId solved_by(Graph& graph, Op op, NodeId factor, NodeId b, bool transposes) {
  Extents shape = graph[b].shape;
  shape.batch = broadcast(shape.batch, graph[factor].shape.batch);
  return graph.add(
      {{op, attr::Transposed{transposes}}, graph[b].dtype, shape, no_pattern, {factor, b}});
}

/// The symmetric part of inverse(L).t() * P * inverse(L), where P is the lower triangle of
/// L.t() * g with half its diagonal.
NodeId pulled_through_cholesky(Graph& graph, NodeId l, NodeId g) {
  const NodeId half = constant(graph, graph[l].dtype, 0.5);
  const auto mean = [&](NodeId a, NodeId b) {
    return scaled_by(graph, elementwise(graph, Function::add, {a, b}), half);
  };
  const auto solve = [&](NodeId b) {
    return solved_by(graph, Op::substitute, l, transposed(graph, b), true);
  };
  const NodeId m =
      product(graph, transposed(graph, l), dense_triangle(graph, PatternOp::tril, g, 0));
  const NodeId s = solve(solve(mean(dense_triangle(graph, PatternOp::tril, m, 0),
                                    dense_triangle(graph, PatternOp::tril, m, -1))));
  return mean(s, transposed(graph, s));
}

NodeId pulled_through_solve(Graph& graph, NodeId x, NodeId g, std::size_t position) {
  const Node& node = graph[x];
  const bool transposes = node.get<attr::Transposed>().is_set;
  const NodeId for_b = solved_by(graph, node.op(), node.operands[0], g, !transposes);
  if (position == 1) return for_b;
  const NodeId minus = negated(graph, for_b);
  const NodeId for_a = transposes ? product(graph, x, transposed(graph, minus))
                                  : product(graph, minus, transposed(graph, x));
  return node.op() == Op::substitute ? dense_triangle(graph, PatternOp::tril, for_a, 0) : for_a;
}

/// The shape of the operand, or of the matrix that it is the factor of.
const Extents& differentiated_shape(const Pullback& at) {
  return at.graph[before_factoring(at.graph, at.node.operands[at.position])].shape;
}

Pulled solve_gradient(const Pullback& at) {
  Graph& graph = at.graph;
  const Extents& shape = differentiated_shape(at);
  const NodeId g = pulled_through_solve(graph, at.id, whole_cotangent(at), at.position);
  const NodeId value = summed_to(graph, g, {at.node.shape.batch, shape.rows, shape.cols}, shape);
  if (at.node.op() != Op::substitute || at.position != 0) return CotangentTerm{value};
  const NodeId ones = constant(graph, at.node.dtype, 1, {1, shape.rows, shape.cols});
  return CotangentTerm{value, dense_triangle(graph, PatternOp::tril, ones, 0)};
}

Pulled inverse_gradient(const Pullback& at) {
  const NodeId g = whole_cotangent(at), y = transposed(at.graph, at.id);
  return CotangentTerm{negated(at.graph, product(at.graph, product(at.graph, y, g), y))};
}

Pulled logdet_gradient(const Pullback& at) {
  const NodeId g = whole_cotangent(at);
  const NodeId inverse = at.graph.add(
      {{Op::lu_inverse}, at.node.dtype, differentiated_shape(at), no_pattern, at.node.operands});
  return CotangentTerm{scaled_by(at.graph, g, transposed(at.graph, inverse))};
}

}  // namespace

NodeId before_factoring(const Graph& graph, NodeId id) {
  const auto is_opaque = [](Op op) {
    return op == Op::lu || op == Op::sparse_lu || op == Op::sparse_cholesky;
  };
  if (graph[id].op() == Op::checked && is_opaque(graph.operand(graph[id]).op()))
    id = graph[id].operands[0];
  const bool is_factor = is_opaque(graph[id].op()) || graph[id].op() == Op::cholesky;
  return is_factor ? graph[id].operands[0] : id;
}

// Gradients pass over a raw factor: its readers give theirs straight to the matrix.
constinit const Definition core::cholesky{
    .operands = 1,
    .is_well_formed =
        [](const Graph& graph, const Node& node) {
          return reads_factor(graph, node, 0) && is_like_operand(graph, node);
        },
    .flops = [](const Costing& of) { return of.result.size() * of.a().cols / 3; },
    .pullback = no_gradient,
    .further_results = codes_of,
};

constinit const Definition core::lu{
    .operands = 1,
    .is_well_formed =
        [](const Graph& graph, const Node& node) {
          const Extents& a = graph.operand(node).shape;
          return reads_factor(graph, node, 0) && node.shape == Extents{a.batch, a.rows + 1, a.cols};
        },
    .flops = [](const Costing& of) { return 2 * of.a().size() * of.a().cols / 3; },
    .pullback = no_gradient,
    .further_results = codes_of,
};

// Its operands are a factor and its codes.
constinit const Definition core::checked{
    .operands = 2,
    .is_well_formed =
        [](const Graph& graph, const Node& node) {
          const Node& codes = graph.operand(node, 1);
          return graph.operand(node).type() == node.type() && codes.op() == Op::result &&
                 codes.operands[0] == node.operands[0];
        },
    .flops = no_flops,
    .pullback = [](const Pullback& at) -> Pulled {
      return CotangentTerm{pulled_through_cholesky(at.graph, at.id, whole_cotangent(at))};
    },
    .nature = Nature::mark,
    .lifetime = until_lowered,
    .mixes_types = true,
};

constinit const Definition core::substitute{
    .operands = 2,
    .is_well_formed = is_solution<0>,
    .flops = [](const Costing& of) { return of.result.size() * of.a().cols; },
    .pullback = solve_gradient,
    .spelling = spell_solve,
};

constinit const Definition core::lu_solve{
    .operands = 2,
    .is_well_formed = is_solution<1>,
    .flops = [](const Costing& of) { return 2 * of.result.size() * of.a().cols; },
    .pullback = solve_gradient,
    .spelling = spell_solve,
};

constinit const Definition core::lu_inverse{
    .operands = 1,
    .is_well_formed =
        [](const Graph& graph, const Node& node) {
          const Extents& factor = graph.operand(node).shape;
          return reads_factor(graph, node, 1) &&
                 node.shape == Extents{factor.batch, factor.cols, factor.cols};
        },
    .flops = [](const Costing& of) { return 4 * of.result.size() * of.a().cols / 3; },
    .pullback = inverse_gradient,
};

constinit const Definition core::lu_logdet{
    .operands = 1,
    .is_well_formed =
        [](const Graph& graph, const Node& node) {
          return reads_factor(graph, node, 1) &&
                 node.shape == Extents{graph.operand(node).shape.batch, 1, 1};
        },
    .flops =
        [](const Costing& of) {
          return of.result.size() * of.a().cols * info_of(Function::log).cost;
        },
    .pullback = logdet_gradient,
};

}  // namespace dsl::detail
