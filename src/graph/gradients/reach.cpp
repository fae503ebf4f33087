#include "graph/gradients/reach.hpp"

#include "graph/build.hpp"
#include "graph/gradients/derivatives.hpp"
#include "graph/gradients/pullbacks.hpp"
#include "graph/implicit_matrices.hpp"

namespace dsl::detail {
namespace {

using Reach = std::optional<NodeId>;

/// The rows (by `row_sum`) or columns (by `col_sum`) of `node` in which `g` reaches anything.
Reach lines_reached(Graph& graph, const Node& node, const CotangentTerm& g, Op reduction) {
  const Node& value = graph[g.value];
  if (!g.reach && (!value.sparse() || value.pattern == node.pattern)) return {};
  return reduced(graph, reduction, g.reach_node(graph));
}

/// The rows of the left factor, or the columns of the right one, that go into what `g` reaches.
Reach outer_lines_reached(Graph& graph, const Node& node, const CotangentTerm& g,
                          std::size_t side) {
  const Reach lines = lines_reached(graph, node, g, side == 0 ? Op::row_sum : Op::col_sum);
  if (!lines) return {};
  const Shape& shape = graph[*lines].shape;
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
  const NodeId counts =
      transposed(graph, reduced(graph, side == 0 ? Op::row_sum : Op::col_sum, read));
  const Shape& shape = graph[counts].shape;
  if (shape.batch <= graph.operand(node, side).shape.batch) return counts;
  return summed_to(graph, counts, shape, {1, shape.rows, shape.cols});
}

/// For an operation that mixes the elements of each row, or all.
CotangentTerm by_rows(Graph& graph, const Node& node, const CotangentTerm& g, NodeId value) {
  const Reach rows = lines_reached(graph, node, g, Op::row_sum);
  return {rows ? guarded(graph, *rows, value) : value, rows, g.from_parts};
}

/// For a maximum or minimum, which leaves out what it passes over.
CotangentTerm by_extremes(Graph& graph, NodeId id, const CotangentTerm& g, NodeId value) {
  const Node &node = graph[id], &a = graph.operand(node);
  const CotangentTerm rows = g.moved(graph, [&](NodeId term) { return densified(graph, term); });
  const NodeId passed_over =
      elementwise(graph, node.op() == Op::min ? Function::greater : Function::less,
                  {node.operands[0], id}, a.shape, a.pattern);
  const NodeId reach = elementwise(
      graph, Function::where, {passed_over, constant(graph, node.dtype, 0), rows.reach_node(graph)},
      a.shape, a.pattern);
  return {guarded(graph, reach, value), reach, g.from_parts};
}

}  // namespace

GuardedPullbacks::GuardedPullbacks(Graph& graph, std::span<const NodeId> nodes)
    : graph_(graph), implicit_(implicit_matrices(graph, nodes)) {}

std::optional<CotangentTerm> GuardedPullbacks::pull(NodeId id, const CotangentTerm& g,
                                                    std::size_t position) const {
  const Node& node = graph_[id];
  const auto plainly = [&](NodeId term) { return pull_back(graph_, id, term, position); };
  if (only_moves_elements(node.op())) return g.moved(graph_, plainly);
  switch (node.op()) {
    case Op::map: return through_map(id, g, position);
    case Op::product: return through_product(node, g, position);
    case Op::max:
    case Op::min:
    case Op::row_max: return by_extremes(graph_, id, g, plainly(g.value));
    case Op::norm:
    case Op::row_norm:
    case Op::softmax:
    case Op::log_softmax: return by_rows(graph_, node, g, plainly(g.value));
    case Op::substitute:
      if (position == 0) {
        const Shape& shape = graph_.operand(node).shape;
        const NodeId ones = constant(graph_, node.dtype, 1, {1, shape.rows, shape.cols});
        return CotangentTerm{plainly(g.value), dense_triangle(graph_, Op::tril, ones, 0)};
      }
      [[fallthrough]];
    default: return CotangentTerm{plainly(g.value)};
  }
}

std::optional<CotangentTerm> GuardedPullbacks::through_map(NodeId id, const CotangentTerm& g,
                                                           std::size_t position) const {
  const Node &node = graph_[id], &operand = graph_.operand(node, position);
  const std::optional<CotangentTerm> term = pulled_through_map(graph_, id, g, position);
  if (!term) return {};
  return term->moved(graph_, [&](NodeId each) { return summed_for(graph_, node, operand, each); });
}

CotangentTerm GuardedPullbacks::through_product(const Node& node, const CotangentTerm& g,
                                                std::size_t side) const {
  // What lies outside a part stays unread. For other reaches, which a `relu` has too, that is not
  // worth a copy of the factor.
  Node safe = node;
  NodeId& other = safe.operands[1 - side];
  if (g.from_parts && may_guard(other) && graph_[other].op() != Op::product) {
    const Reach lines = outer_lines_reached(graph_, node, g, 1 - side);
    if (lines && !graph_[*lines].scalar()) other = guarded(graph_, *lines, other);
  }
  CotangentTerm term{pulled_through_product(graph_, safe, g.value, side)};
  if (!may_guard(node.operands[side])) return term;

  const Node &own = graph_.operand(node, side), &value = graph_[term.value];
  const Reach outer = outer_lines_reached(graph_, node, g, side);
  const Reach inner = inner_lines_reached(graph_, node, g, side);
  term.reach = inner ? inner : outer;
  term.from_parts = g.from_parts && !inner;
  if (inner && outer && (value.sparse() || !own.sparse())) {
    term.reach =
        elementwise(graph_, Function::where, {*outer, *inner, constant(graph_, node.dtype, 0)},
                    own.shape, value.pattern);
  }
  return term.simplified(graph_);
}

bool GuardedPullbacks::may_guard(NodeId id) const {
  const Node& node = graph_[id];
  return node.sparse() ? !graph_.patterns.stats(node.pattern).has_product : !implicit_[id];
}

}  // namespace dsl::detail
