// The core factorizations and solves of sparse matrices. A gradient takes one more solve with the
// same factor.
#include "graph/factorizations.hpp"
#include "graph/gradients/derivatives.hpp"
#include "graph/ops/solving.hpp"

namespace dsl::detail {
namespace {

bool is_sparse_square(const Node& node) {
  return node.sparse() && node.shape.rows == node.shape.cols;
}

bool has_right_side(const Graph& graph, const Node& node) {
  const Node& b = graph.operand(node, 1);
  return !node.sparse() && !b.sparse() && node.shape.rows == b.shape.rows &&
         node.shape.cols == b.shape.cols;
}

/// Fill is not known until the pattern is analysed, so this counts none.
constexpr Definition sparse_factorization() {
  return {.operands = 1,
          .is_well_formed =
              [](const Graph& graph, const Node& node) {
                const Node& a = graph.operand(node);
                return is_sparse_square(a) && node.shape == Extents{a.shape.batch, 1, 1};
              },
          .flops = [](const Costing& of) { return of.a().size() * of.a().entries / of.a().rows; },
          .pullback = no_gradient,
          .makes_solver = true,
          .further_results = codes_of};
}

/// The solve of `at`, as `operation`, for its cotangent.
NodeId adjoint_solution(const Pullback& at, const Operation& operation) {
  return at.graph.add({operation,
                       at.node.dtype,
                       at.node.shape,
                       no_pattern,
                       {at.node.operands[0], whole_cotangent(at)}});
}

/// `-left * right.t()` at a pattern within that of `matrix`, summed over a batch that it served.
NodeId negated_outer_product(Graph& graph, NodeId left, NodeId right, const Node& matrix,
                             PatternId pattern) {
  const Extents shape{graph[left].shape.batch, matrix.shape.rows, matrix.shape.cols};
  const NodeList factors = {negated(graph, left), flipped(graph, right)};
  return summed_to(graph, graph.add({{Op::product}, matrix.dtype, shape, pattern, factors}), shape,
                   matrix.shape);
}

/// How much of the gradient of a symmetric pair each entry gets: half where both are stored, and
/// otherwise all or none, as it is read or not.
NodeId shares_of_pairs(Graph& graph, const Node& matrix) {
  PatternTable& patterns = graph.patterns;
  const auto marks = [&](PatternId where, double value) {
    const Extents shape{1, matrix.shape.rows, matrix.shape.cols};
    return at_pattern(graph, constant(graph, matrix.dtype, value, shape, where), matrix.pattern,
                      shape);
  };
  const NodeId paired = marks(patterns.transpose(matrix.pattern), 0.5);
  const NodeId read = marks(patterns.triangle(PatternOp::tril, matrix.pattern, 0), 1);
  return elementwise(graph, Function::where, {paired, paired, read}, graph[paired].shape,
                     matrix.pattern);
}

Pulled sparse_solve_gradient(const Pullback& at) {
  Graph& graph = at.graph;
  const bool transposes = at.node.get<attr::Transposed>().is_set;
  const NodeId adjoint = adjoint_solution(at, {Op::sparse_solve, attr::Transposed{!transposes}});
  if (at.position == 1) return right_side_gradient(at, adjoint, at.node.operands[1]);

  const Node& matrix = graph[before_factoring(graph, at.node.operands[0])];
  const auto term = [&](bool flips) {
    return negated_outer_product(graph, flips ? at.id : adjoint, flips ? adjoint : at.id, matrix,
                                 matrix.pattern);
  };
  const Node& checked = at.operand();
  if (graph.operand(checked).op() == Op::sparse_lu) return CotangentTerm{term(transposes)};
  const NodeId of_pairs = elementwise(graph, Function::add, {term(false), term(true)});
  return CotangentTerm{scaled_by(graph, of_pairs, shares_of_pairs(graph, matrix))};
}

Pulled substitution_gradient(const Pullback& at) {
  Graph& graph = at.graph;
  const auto [upper, transposes] = at.node.get<SparseSubstitution>();
  const NodeId adjoint =
      adjoint_solution(at, {Op::sparse_substitute, SparseSubstitution{upper, !transposes}});
  if (at.position == 1) return right_side_gradient(at, adjoint, at.node.operands[1]);
  const Node& matrix = at.operand();
  const PatternId read =
      graph.patterns.triangle(upper ? PatternOp::triu : PatternOp::tril, matrix.pattern, 0);
  return CotangentTerm{negated_outer_product(graph, transposes ? at.id : adjoint,
                                             transposes ? adjoint : at.id, matrix, read)};
}

}  // namespace

constinit const Definition core::sparse_cholesky = sparse_factorization();
constinit const Definition core::sparse_lu = sparse_factorization();

constinit const Definition core::sparse_solve{
    .operands = 2,
    .is_well_formed = has_right_side,
    .flops = [](const Costing& of) { return 4 * of.result.size(); },
    .pullback = sparse_solve_gradient,
    .spelling = spell_solve,
};

// `take_gradients` refuses a gradient through it.
constinit const Definition core::sparse_logdet{
    .operands = 1,
    .is_well_formed = [](const Graph&,
                         const Node& node) { return node.shape.rows == 1 && node.shape.cols == 1; },
    .flops = [](const Costing& of) { return of.result.size(); },
    .pullback = no_gradient,
};

constinit const Definition core::sparse_substitute{
    .operands = 2,
    .is_well_formed =
        [](const Graph& graph, const Node& node) {
          return is_sparse_square(graph.operand(node)) && has_right_side(graph, node);
        },
    .flops =
        [](const Costing& of) { return 2 * of.result.batch * of.a().entries * of.result.cols; },
    .pullback = substitution_gradient,
    .spelling =
        [](const Spelling<Node>& of) {
          const auto [upper, transposes] = of.node.get<SparseSubstitution>();
          const std::string_view side = upper ? "upper" : "lower";
          return transposes ? of.call_with(side, "transposed") : of.call_with(side);
        },
};

}  // namespace dsl::detail
