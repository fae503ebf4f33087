#include "graph/gradients/cotangent.hpp"

#include "graph/build.hpp"
#include "graph/gradients/derivatives.hpp"

namespace dsl::detail {

void Cotangent::add(Graph& graph, const Node& node, NodeId term) {
  const auto add_to = [&](std::optional<NodeId>& total, NodeId more) {
    total = total ? elementwise(graph, Function::add, {*total, more}) : more;
  };
  if (graph[term].sparse()) {
    add_to(sparse, confined(graph, node, term));
  } else {
    add_to(dense, term);
  }
  if (!node.sparse() || !dense) return;
  // At a sparse node, a dense term is worth keeping only while it spares reading the pattern.
  const Shape& shape = graph[*dense].shape;
  if (sparse || (shape.rows == node.shape.rows && shape.cols == node.shape.cols)) {
    add_to(sparse, confined(graph, node, *dense));
    dense.reset();
  }
}

NodeId Cotangent::whole(Graph& graph, const Node& node) const {
  if (dense && sparse)
    return spread_over(graph, node, elementwise(graph, Function::add, {*dense, *sparse}));
  const std::optional<NodeId> term = dense ? dense : sparse;
  return term ? spread_over(graph, node, *term)
              : constant(graph, node.dtype, 0, node.shape, node.pattern);
}

NodeId confined(Graph& graph, const Node& node, NodeId term) {
  if (!node.sparse()) return term;
  const Node& given = graph[term];
  const PatternId pattern =
      given.sparse() ? graph.patterns.intersect(given.pattern, node.pattern) : node.pattern;
  return at_pattern(graph, term, pattern, {given.shape.batch, node.shape.rows, node.shape.cols});
}

NodeId spread_over(Graph& graph, const Node& node, NodeId term) {
  if (node.sparse()) return at_pattern(graph, term, node.pattern, node.shape);
  const NodeId dense = densified(graph, term);
  if (graph[dense].shape == node.shape) return dense;
  if (graph[dense].op() == Op::constant)
    return constant(graph, node.dtype, constant_value(graph[dense]), node.shape);
  return elementwise(graph, Function::copy, {dense}, node.shape, no_pattern);
}

NodeId summed_to(Graph& graph, NodeId term, const Shape& from, const Shape& to) {
  if (from == to) return term;
  // Where the term is the same all along an extent, its sum is a multiple.
  double repeats = 1;
  const auto varies_along = [&](Index Shape::* extent) {
    if (to.*extent == from.*extent) return false;
    if (graph[term].shape.*extent == 1) repeats *= static_cast<double>(from.*extent);
    return graph[term].shape.*extent != 1;
  };
  const bool cols = varies_along(&Shape::cols), rows = varies_along(&Shape::rows),
             batch = varies_along(&Shape::batch);
  if (to.single()) {
    term = reduced(graph, Op::sum, term);
  } else {
    if (cols) term = reduced(graph, Op::row_sum, term);
    if (rows) term = reduced(graph, Op::col_sum, term);
    const Node& each = graph[term];
    if (batch) {
      term = graph.add({{Op::batch_sum},
                        each.dtype,
                        {1, each.shape.rows, each.shape.cols},
                        each.pattern,
                        {term}});
    }
  }
  return scaled_by(graph, term, constant(graph, graph[term].dtype, repeats));
}

}  // namespace dsl::detail
