#include "graph/build.hpp"

#include <algorithm>
#include <bit>

#include "graph/op_table.hpp"
#include "graph/shapes.hpp"
#include "graph/views.hpp"

namespace dsl::detail {

NodeId constant(Graph& graph, DType dtype, double value, const Shape& shape, PatternId pattern) {
  return graph.add(
      {{Op::constant, Function::copy, {std::bit_cast<Index>(value)}}, dtype, shape, pattern});
}

double constant_value(const Node& node) {
  return std::bit_cast<double>(node.operation.arguments[0]);
}

NodeId at_pattern(Graph& graph, NodeId a, PatternId pattern, const Shape& shape) {
  const Node& node = graph[a];
  if (node.pattern == pattern && node.shape == shape) return a;
  const bool covers = !node.sparse() || graph.patterns.is_subset(pattern, node.pattern);
  if (covers && node.op() == Op::constant) {
    return constant(graph, node.dtype, constant_value(node), shape, pattern);
  }
  if (covers && is_generator(node.op())) {
    const Layout positions = broadcasting(node.shape, layout_argument(node.operation));
    return graph.add(
        {with_layout(node.op(), positions), node.dtype, shape, pattern, node.operands});
  }
  if (node.pattern == pattern) return graph.add({{Op::map}, node.dtype, shape, pattern, {a}});
  return graph.add({{node.sparse() ? Op::realign : Op::sample}, node.dtype, shape, pattern, {a}});
}

NodeId densified(Graph& graph, NodeId a) {
  const Node& node = graph[a];
  return node.sparse() ? graph.add({{Op::dense}, node.dtype, node.shape, no_pattern, {a}}) : a;
}

bool is_repatterning(const Graph& graph, const Node& node) {
  if (node.operation != Operation{Op::realign}) return false;
  const Shape& from = graph.operand(node).shape;
  return from.rows == node.shape.rows && from.cols == node.shape.cols;
}

NodeId shifted(Graph& graph, NodeId a, Index i, Index j, Index rows, Index cols) {
  const Node& node = graph[a];
  const Shape shape{node.shape.batch, rows, cols};
  if (shape == node.shape) return a;
  const PatternId pattern = graph.patterns.block(node.pattern, i, j, rows, cols);
  if (node.op() == Op::constant)
    return constant(graph, node.dtype, constant_value(node), shape, pattern);
  return graph.add({{Op::realign, Function::copy, {0, i, j}}, node.dtype, shape, pattern, {a}});
}

NodeId elementwise(Graph& graph, Function function, const NodeList& operands, const Shape& shape,
                   PatternId pattern) {
  NodeList aligned;
  for (const NodeId id : operands) {
    const Node& operand = graph[id];
    if (pattern == no_pattern || operand.scalar()) {
      aligned.push_back(densified(graph, id));
    } else {
      aligned.push_back(
          at_pattern(graph, id, pattern, {operand.shape.batch, shape.rows, shape.cols}));
    }
  }
  return graph.add({{Op::map, function}, graph[operands.front()].dtype, shape, pattern, aligned});
}

NodeId elementwise(Graph& graph, Function function, const NodeList& operands) {
  Shape shape;
  for (const NodeId id : operands) shape = broadcast(shape, graph[id].shape);
  return elementwise(graph, function, operands, shape,
                     graph.elementwise_pattern(function, operands));
}

NodeId view_of(Graph& graph, const Operation& view, NodeId a, const Shape& shape,
               PatternId pattern) {
  const Node& node = graph[a];
  if (node.op() == Op::constant) {
    return constant(graph, node.dtype, constant_value(node), shape, pattern);
  }
  // `values` and `with_values` renumber elements by entry, which no layout of positions can say.
  if (is_generator(node.op()) && node.sparse() == (pattern != no_pattern)) {
    const Layout positions = view_layout(view, node.shape, layout_argument(node.operation));
    return graph.add(
        {with_layout(node.op(), positions), node.dtype, shape, pattern, node.operands});
  }
  return graph.add({view, node.dtype, shape, pattern, {a}});
}

NodeId transposed(Graph& graph, NodeId a) {
  const Node& node = graph[a];
  if (node.scalar()) return a;
  return view_of(graph, {Op::transpose}, a, {node.shape.batch, node.shape.cols, node.shape.rows},
                 node.sparse() ? graph.patterns.transpose(node.pattern) : no_pattern);
}

NodeId flipped(Graph& graph, NodeId a) {
  const Node& node = graph[a];
  const bool transposes = node.op() == Op::transpose ||
                          (node.operation == Operation{Op::realign, Function::copy, {1}} &&
                           graph.operand(node).pattern == graph.patterns.transpose(node.pattern));
  return transposes ? node.operands[0] : transposed(graph, a);
}

NodeId dense_triangle(Graph& graph, Op side, NodeId a, Index diagonal) {
  const Node& node = graph[a];
  const Index k = std::clamp(diagonal, -node.shape.rows, node.shape.cols);
  // The band is 1 where this position is at most 0: j - i - k for tril, i - j + k for triu.
  const Layout position = side == Op::tril ? Layout{-k, 0, -1, 1} : Layout{k, 0, 1, -1};
  const NodeId band = graph.add(
      {with_layout(Op::band, position), node.dtype, {1, node.shape.rows, node.shape.cols}});
  return elementwise(graph, Function::where, {band, a, constant(graph, node.dtype, 0)});
}

NodeId product(Graph& graph, NodeId a, NodeId b) {
  const Node &left = graph[a], &right = graph[b];
  const Shape shape{broadcast(left.shape.batch, right.shape.batch), left.shape.rows,
                    right.shape.cols};
  const PatternId pattern = left.sparse() && right.sparse()
                                ? graph.patterns.product(left.pattern, right.pattern)
                                : no_pattern;
  return graph.add({{Op::product}, left.dtype, shape, pattern, {a, b}});
}

NodeId reduced(Graph& graph, Op reduction, NodeId a) {
  const Node& node = graph[a];
  const Signature operand{Kind::batch, node.shape};
  const Shape shape = result_shape({reduction}, Kind::batch, {&operand, 1});
  if (!node.sparse() && shape == node.shape) return a;
  return graph.add({{reduction}, node.dtype, shape, no_pattern, {a}});
}

NodeId converted(Graph& graph, NodeId a, DType dtype) {
  const Node& node = graph[a];
  if (node.dtype == dtype) return a;
  if (node.op() == Op::constant)  // one of the two types is `float`
    return constant(graph, dtype, static_cast<float>(constant_value(node)), node.shape,
                    node.pattern);
  return graph.add({{Op::cast}, dtype, node.shape, node.pattern, {a}});
}

NodeId in_order(Graph& graph, Node node, Order order) {
  node.operation.arguments[0] = static_cast<Index>(order);
  return graph.add(node);
}

NodeId rebuilt(Graph& graph, Node node, const NodeList& operands) {
  node.operands = operands;
  return graph.add(node);
}

}  // namespace dsl::detail
