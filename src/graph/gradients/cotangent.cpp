#include "graph/gradients/cotangent.hpp"

#include "graph/build.hpp"
#include "graph/gradients/derivatives.hpp"
#include "graph/sizes/shapes.hpp"

namespace dsl::detail {

NodeId CotangentTerm::reach_node(Graph& graph) const {
  const Node& node = graph[value];
  const NodeId given = reach ? *reach : constant(graph, node.dtype, 1);
  if (!node.sparse()) return densified(graph, given);
  return at_pattern(graph, given, node.pattern,
                    {graph[given].shape.batch, node.shape.rows, node.shape.cols});
}

CotangentTerm CotangentTerm::simplified(const Graph& graph) const {
  if (!reach) return *this;
  const Node& given = graph[*reach];
  const bool everywhere = given.op() == Op::constant && constant_value(given) != 0 &&
                          (!given.sparse() || given.pattern == graph[value].pattern);
  return everywhere ? CotangentTerm{value} : *this;
}

void Cotangent::add(Graph& graph, const Node& node, const CotangentTerm& term) {
  const auto add_to = [&](std::optional<CotangentTerm>& total, const CotangentTerm& more) {
    total = total ? sum_of(graph, *total, more) : more;
  };
  const auto confine = [&](NodeId each) { return confined(graph, node, each); };
  if (graph[term.value].sparse()) {
    add_to(sparse, term.moved(graph, confine));
  } else {
    add_to(dense, term);
  }
  if (!node.sparse() || !dense) return;
  // At a sparse node, a dense term is worth keeping only while it spares reading the pattern.
  const Extents& shape = graph[dense->value].shape;
  if (sparse || (shape.rows == node.shape.rows && shape.cols == node.shape.cols)) {
    add_to(sparse, dense->moved(graph, confine));
    dense.reset();
  }
}

NodeId Cotangent::whole(Graph& graph, const Node& node) const {
  if (dense && sparse) {
    return spread_over(graph, node,
                       elementwise(graph, Function::add, {dense->value, sparse->value}));
  }
  const std::optional<CotangentTerm>& term = dense ? dense : sparse;
  return term ? spread_over(graph, node, term->value)
              : constant(graph, node.dtype, 0, node.shape, node.pattern);
}

CotangentTerm sum_of(Graph& graph, const CotangentTerm& a, const CotangentTerm& b) {
  const NodeId value = elementwise(graph, Function::add, {a.value, b.value});
  const auto reaches_all = [&](const CotangentTerm& term) {
    return !term.reach && graph[term.value].pattern == graph[value].pattern;
  };
  if (reaches_all(a) || reaches_all(b) || (!a.reach && !b.reach)) return {value};
  const NodeList reaches = {a.reach_node(graph), b.reach_node(graph)};
  return {value, elementwise(graph, Function::add, reaches), a.from_parts || b.from_parts};
}

NodeId guarded(Graph& graph, NodeId reach, NodeId value) {
  const Node& node = graph[value];
  return elementwise(graph, Function::where, {reach, value, constant(graph, node.dtype, 0)},
                     broadcast(graph[reach].shape, node.shape), node.pattern);
}

NodeId confined(Graph& graph, const Node& node, NodeId term) {
  if (!node.sparse()) return term;
  const Node& given = graph[term];
  const PatternId pattern =
      given.sparse() ? graph.patterns.intersect(given.pattern, node.pattern) : node.pattern;
  const Extents shape{given.shape.batch, node.shape.rows, node.shape.cols};
  if (!given.sparse() || pattern == given.pattern) return at_pattern(graph, term, pattern, shape);
  // Reading from the source spares the patterns in between, such as those of partial sums.
  bool negated = false;
  for (; graph[term].is(Function::negate); term = graph[term].operands[0]) negated = !negated;
  if (is_repatterning(graph, graph[term])) term = graph[term].operands[0];
  term = at_pattern(graph, term, pattern, shape);
  return negated ? elementwise(graph, Function::negate, {term}) : term;
}

NodeId spread_over(Graph& graph, const Node& node, NodeId term) {
  if (node.sparse()) return at_pattern(graph, term, node.pattern, node.shape);
  const NodeId dense = densified(graph, term);
  if (graph[dense].shape == node.shape) return dense;
  if (graph[dense].op() == Op::constant)
    return constant(graph, node.dtype, constant_value(graph[dense]), node.shape);
  return elementwise(graph, Function::copy, {dense}, node.shape, no_pattern);
}

NodeId summed_to(Graph& graph, NodeId term, const Extents& from, const Extents& to) {
  if (from == to) return term;
  // Where the term is the same all along an extent, its sum is a multiple.
  Extents repeats;
  const auto varies_along = [&](Extent Extents::* extent) {
    if (to.*extent == from.*extent) return false;
    if (graph[term].shape.*extent == 1) repeats.*extent = from.*extent;
    return graph[term].shape.*extent != 1;
  };
  const bool cols = varies_along(&Extents::cols), rows = varies_along(&Extents::rows),
             batch = varies_along(&Extents::batch);
  if (to.single()) {
    term = reduced(graph, reductions::sum, term);
  } else {
    if (cols) term = reduced(graph, reductions::row_sum, term);
    if (rows) term = reduced(graph, reductions::col_sum, term);
    if (batch) term = reduced(graph, reductions::batch_sum, term);
  }
  return scaled_by(graph, term, count_of(graph, graph[term].dtype, repeats));
}

NodeId summed_for(Graph& graph, const Node& node, const Node& operand, NodeId term) {
  const bool only_stored =
      operand.sparse() && graph.patterns.is_subset(operand.pattern, node.pattern);
  return summed_to(graph, only_stored ? term : confined(graph, node, term), node.shape,
                   operand.shape);
}

}  // namespace dsl::detail
