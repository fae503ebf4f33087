// For C = A * B, A gets g * B.t() and B gets A.t() * g. A sparse factor gets that at its pattern
// only.
#include "graph/build.hpp"
#include "graph/gradients/cotangent.hpp"
#include "graph/gradients/derivatives.hpp"
#include "graph/gradients/pullbacks.hpp"
#include "graph/shapes.hpp"

namespace dsl::detail {

NodeId pulled_through_product(Graph& graph, const Node& node, NodeId g, std::size_t side) {
  const Node &a = graph.operand(node, 0), &b = graph.operand(node, 1), &own = side == 0 ? a : b;
  const NodeId other = node.operands[1 - side];
  // Every term of a whole product lands on a stored position, so its pattern is not needed.
  const bool whole =
      a.sparse() && b.sparse() && node.pattern == graph.patterns.product(a.pattern, b.pattern);
  if (!whole) g = confined(graph, node, g);

  const auto summed = side == 0 ? &Shape::cols : &Shape::rows;
  const auto kept = side == 0 ? &Shape::rows : &Shape::cols;
  NodeId term = 0;
  if (graph[g].shape.*summed != node.shape.*summed) {
    // It is the same all along the sum, and so comes out of it.
    const NodeId totals = reduced(graph, side == 0 ? Op::row_sum : Op::col_sum, other);
    term = scaled_by(graph, g, transposed(graph, totals));
  } else {
    NodeList factors = {g, flipped(graph, other)};
    if (side == 1) std::swap(factors[0], factors[1]);
    if (own.sparse() && graph[g].shape.*kept == node.shape.*kept) {
      const Shape shape{broadcast(graph[g].shape.batch, graph[other].shape.batch), own.shape.rows,
                        own.shape.cols};
      term = graph.add({{Op::product}, own.dtype, shape, own.pattern, factors});
    } else {
      term = product(graph, factors[0], factors[1]);
    }
    term = in_order(graph, graph[term], node.order());
  }
  return summed_to(graph, term, {node.shape.batch, own.shape.rows, own.shape.cols}, own.shape);
}

}  // namespace dsl::detail
