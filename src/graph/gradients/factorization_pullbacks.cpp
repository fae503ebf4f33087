// Gradients of factorizations and solves. They reuse the factor of the forward pass.
#include "graph/build.hpp"
#include "graph/gradients/cotangent.hpp"
#include "graph/gradients/derivatives.hpp"
#include "graph/gradients/pullbacks.hpp"
#include "graph/shapes.hpp"

namespace dsl::detail {
namespace {

/// A `substitute` or an `lu_solve`.
NodeId solved_by(Graph& graph, Op op, NodeId factor, NodeId b, bool transposes) {
  Shape shape = graph[b].shape;
  shape.batch = broadcast(shape.batch, graph[factor].shape.batch);
  return graph.add(
      {{op, Function::copy, {transposes ? 1 : 0}}, graph[b].dtype, shape, no_pattern, {factor, b}});
}

NodeId negated(Graph& graph, NodeId a) { return elementwise(graph, Function::negate, {a}); }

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
  const NodeId m = product(graph, transposed(graph, l), dense_triangle(graph, Op::tril, g, 0));
  const NodeId s = solve(
      solve(mean(dense_triangle(graph, Op::tril, m, 0), dense_triangle(graph, Op::tril, m, -1))));
  return mean(s, transposed(graph, s));
}

NodeId pulled_through_solve(Graph& graph, NodeId x, NodeId g, std::size_t position) {
  const Node& node = graph[x];
  const bool transposes = node.operation.arguments[0] != 0;
  const NodeId for_b = solved_by(graph, node.op(), node.operands[0], g, !transposes);
  if (position == 1) return for_b;
  const NodeId minus = negated(graph, for_b);
  const NodeId for_a = transposes ? product(graph, x, transposed(graph, minus))
                                  : product(graph, minus, transposed(graph, x));
  return node.op() == Op::substitute ? dense_triangle(graph, Op::tril, for_a, 0) : for_a;
}

}  // namespace

NodeId pulled_through_factorization(Graph& graph, NodeId id, NodeId g, std::size_t position) {
  const Node& node = graph[id];
  const Shape& shape = graph[before_factoring(graph, node.operands[position])].shape;
  switch (node.op()) {
    case Op::checked: return pulled_through_cholesky(graph, id, g);
    case Op::lu_inverse: {
      const NodeId y = transposed(graph, id);
      return negated(graph, product(graph, product(graph, y, g), y));
    }
    case Op::lu_logdet: {
      const NodeId inverse =
          graph.add({{Op::lu_inverse}, node.dtype, shape, no_pattern, node.operands});
      return scaled_by(graph, g, transposed(graph, inverse));
    }
    default:
      return summed_to(graph, pulled_through_solve(graph, id, g, position),
                       {node.shape.batch, shape.rows, shape.cols}, shape);
  }
}

}  // namespace dsl::detail
