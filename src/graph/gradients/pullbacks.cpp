#include "graph/gradients/pullbacks.hpp"

#include "graph/box.hpp"
#include "graph/build.hpp"
#include "graph/gradients/cotangent.hpp"
#include "graph/gradients/derivatives.hpp"
#include "graph/op_table.hpp"
#include "graph/views.hpp"

namespace dsl::detail {
namespace {

/// The part of a term that lies in `box`.
NodeId piece_of(Graph& graph, NodeId g, const Box& box) {
  return cut(graph, g, box.in_broadcast(graph[g].shape));
}

/// A constant stays one, so that a reach of everywhere is still known for that.
NodeId cast_back(Graph& graph, NodeId g, DType dtype) {
  const Node& node = graph[g];
  if (node.op() != Op::constant) return converted(graph, g, dtype);
  return constant(graph, dtype, constant_value(node), node.shape, node.pattern);
}

/// Views and merges have their inverses for gradients.
NodeId rearranged_back(Graph& graph, const Node& node, NodeId g) {
  const Node& a = graph.operand(node);
  const Shape& shape = a.shape;
  if (graph[g].scalar() && node.op() != Op::diagonal) return g;
  g = spread_over(graph, node, g);
  switch (node.op()) {
    case Op::diagonal:
      return view_of(graph, {Op::with_values}, g, shape,
                     graph.patterns.identity(shape.rows, shape.cols));
    case Op::values: return view_of(graph, {Op::with_values}, g, shape, a.pattern);
    case Op::with_values:
      return view_of(graph, {a.sparse() ? Op::with_values : Op::values}, g, shape, a.pattern);
    case Op::flatten:
      return view_of(graph, {Op::unflatten, Function::copy, {shape.rows, shape.cols}}, g, shape);
    case Op::concat_cols:
      return view_of(graph, {Op::split_cols, Function::copy, {shape.batch}}, g, shape);
    default:
      return graph.add({{node.op() == Op::unflatten ? Op::flatten : Op::concat_cols},
                        a.dtype,
                        shape,
                        no_pattern,
                        {g}});
  }
}

/// The elements that equal a maximum or minimum share its cotangent evenly.
NodeId shared_among_ties(Graph& graph, NodeId id, NodeId g) {
  const Node &node = graph[id], &a = graph.operand(node);
  const NodeId ties =
      elementwise(graph, Function::equal, {node.operands[0], id}, a.shape, a.pattern);
  const NodeId count = reduced(graph, is_total(node.op()) ? Op::sum : Op::row_sum, ties);
  return scaled_by(graph, ties, elementwise(graph, Function::divide, {densified(graph, g), count}));
}

/// Dividing first keeps the slope in range. Where the norm is 0, so are the elements.
NodeId pulled_through_norm(Graph& graph, NodeId y, NodeId g) {
  const Node& node = graph[y];
  const NodeId length = elementwise(graph, Function::where, {y, y, constant(graph, node.dtype, 1)});
  return scaled_by(graph, elementwise(graph, Function::divide, {node.operands[0], length}),
                   densified(graph, g));
}

NodeId pulled_through_softmax(Graph& graph, NodeId y, NodeId g) {
  const Node& node = graph[y];
  const auto map = [&](Function function, const NodeList& operands) {
    return elementwise(graph, function, operands, node.shape, node.pattern);
  };
  const bool logs = node.op() == Op::log_softmax;
  const NodeId p = logs ? map(Function::exp, {y}) : y;
  const auto balanced = [&](NodeId term) {
    const NodeId total = reduced(graph, Op::row_sum, term);
    return map(Function::subtract, {term, map(Function::multiply, {p, total})});
  };
  g = spread_over(graph, node, g);
  // Each row of the result sums to 0. Where one probability is nearly 1 its slope cancels, and
  // balancing the row once more recovers it from the others.
  if (logs) return balanced(balanced(g));
  const NodeId mean = reduced(graph, Op::row_sum, map(Function::multiply, {g, y}));
  return balanced(map(Function::multiply, {y, map(Function::subtract, {g, mean})}));
}

}  // namespace

NodeId before_factoring(const Graph& graph, NodeId id) {
  if (graph[id].op() == Op::checked && graph.operand(graph[id]).op() == Op::lu_factor)
    id = graph[id].operands[0];
  const bool is_factor = graph[id].op() == Op::lu_factor || graph[id].op() == Op::cholesky_factor;
  return is_factor ? graph[id].operands[0] : id;
}

NodeList differentiable_operands(const Graph& graph, const Node& node) {
  if (node.op() == Op::detach || is_generator(node.op())) return {};
  NodeList operands = node.operands;
  for (NodeId& id : operands) id = before_factoring(graph, id);
  return operands;
}

bool only_moves_elements(Op op) {
  switch (op) {
    case Op::realign:
    case Op::sample:
    case Op::paste:
    case Op::cast:
    case Op::transpose:
    case Op::diagonal:
    case Op::values:
    case Op::with_values:
    case Op::flatten:
    case Op::unflatten:
    case Op::split_cols:
    case Op::concat_cols:
    case Op::dense:
    case Op::as_written:
    case Op::batch_sum:
    case Op::sum:
    case Op::row_sum:
    case Op::col_sum: return true;
    default: return false;
  }
}

NodeId pull_back(Graph& graph, NodeId id, NodeId g, std::size_t position) {
  const Node &node = graph[id], &operand = graph.operand(node, position);
  const auto& [first, second, third, fourth] = node.operation.arguments;
  switch (node.op()) {
    case Op::realign:
      if (!is_repatterning(graph, node)) {
        const Shape shape{graph[g].shape.batch, operand.shape.rows, operand.shape.cols};
        return piece_of(graph, g, {{0, -second, -third}, shape});
      }
      [[fallthrough]];
    case Op::sample: return summed_for(graph, node, operand, g);
    case Op::paste: return position == 0 ? g : piece_of(graph, g, pasted_box(graph, node));
    case Op::cast: return cast_back(graph, g, operand.dtype);
    case Op::transpose: return flipped(graph, g);
    case Op::diagonal:
    case Op::values:
    case Op::with_values:
    case Op::flatten:
    case Op::unflatten:
    case Op::split_cols:
    case Op::concat_cols: return rearranged_back(graph, node, g);
    case Op::dense:
    case Op::as_written:
    case Op::batch_sum: return g;
    case Op::norm:
    case Op::row_norm: return pulled_through_norm(graph, id, g);
    case Op::sum:
    case Op::row_sum:
    case Op::col_sum: return densified(graph, g);
    case Op::max:
    case Op::min:
    case Op::row_max: return shared_among_ties(graph, id, g);
    case Op::softmax:
    case Op::log_softmax: return pulled_through_softmax(graph, id, g);
    default: return pulled_through_factorization(graph, id, spread_over(graph, node, g), position);
  }
}

}  // namespace dsl::detail
