#include "graph/build.hpp"

#include <algorithm>
#include <bit>

#include "graph/ops/definition.hpp"
#include "graph/sizes/layouts.hpp"
#include "graph/sizes/shapes.hpp"

namespace dsl::detail {

NodeId constant(Graph& graph, DType dtype, double value, const Extents& shape, PatternId pattern) {
  return graph.add(
      {{Op::constant, attr::Constant{std::bit_cast<std::uint64_t>(value)}}, dtype, shape, pattern});
}

double constant_value(const Node& node) {
  return std::bit_cast<double>(node.get<attr::Constant>().bits);
}

NodeId ones_at(Graph& graph, DType dtype, PatternId pattern) {
  const PatternFormula& formula = graph.patterns[pattern];
  return constant(graph, dtype, 1, {1, formula.rows, formula.cols}, pattern);
}

NodeId at_pattern(Graph& graph, NodeId a, PatternId pattern, const Extents& shape) {
  const Node& node = graph[a];
  if (node.pattern == pattern && node.shape == shape) return a;
  const bool covers = !node.sparse() || graph.patterns.is_subset(pattern, node.pattern);
  if (covers && node.op() == Op::constant) {
    return constant(graph, node.dtype, constant_value(node), shape, pattern);
  }
  if (covers && is_generator(node.op())) {
    const Strides positions = broadcasting(node.shape, node.get<Strides>());
    return graph.add({{node.op(), positions}, node.dtype, shape, pattern, node.operands});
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
  const Extents& from = graph.operand(node).shape;
  return from.rows == node.shape.rows && from.cols == node.shape.cols;
}

NodeId shifted(Graph& graph, NodeId a, Extent i, Extent j, Extent rows, Extent cols) {
  const Node& node = graph[a];
  const Extents shape{node.shape.batch, rows, cols};
  if (shape == node.shape) return a;
  const PatternId pattern = graph.patterns.block(node.pattern, i, j, rows, cols);
  if (node.op() == Op::constant)
    return constant(graph, node.dtype, constant_value(node), shape, pattern);
  return graph.add(
      {{Op::realign, attr::Realignment{false, i, j}}, node.dtype, shape, pattern, {a}});
}

NodeId elementwise(Graph& graph, Function function, const NodeList& operands, const Extents& shape,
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
  Extents shape;
  for (const NodeId id : operands) shape = broadcast(shape, graph[id].shape);
  return elementwise(graph, function, operands, shape,
                     elementwise_pattern(graph.patterns, function, graph[operands.front()].pattern,
                                         graph[operands.back()].pattern));
}

NodeId view_of(Graph& graph, const Operation& view, NodeId a, const Extents& shape,
               PatternId pattern) {
  const Node& node = graph[a];
  if (node.op() == Op::constant) {
    return constant(graph, node.dtype, constant_value(node), shape, pattern);
  }
  // `values` and `with_values` renumber elements by entry, which no layout of positions can say.
  if (is_generator(node.op()) && view.op != Op::values && view.op != Op::with_values) {
    const Strides positions = view_strides(view, shape, node.get<Strides>());
    return graph.add({{node.op(), positions}, node.dtype, shape, pattern, node.operands});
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
                          (node.operation == Operation{Op::realign, attr::Realignment{true}} &&
                           graph.operand(node).pattern == graph.patterns.transpose(node.pattern));
  return transposes ? node.operands[0] : transposed(graph, a);
}

NodeId dense_triangle(Graph& graph, PatternOp side, NodeId a, Extent diagonal) {
  const Node& node = graph[a];
  const Extent k = std::clamp(diagonal, -node.shape.rows, node.shape.cols);
  // The band is 1 where this position is at most 0: j - i - k for tril, i - j + k for triu.
  const Strides position = side == PatternOp::tril ? Strides{-k, 0, -1, 1} : Strides{k, 0, 1, -1};
  const NodeId band =
      graph.add({{Op::band, position}, node.dtype, {1, node.shape.rows, node.shape.cols}});
  return elementwise(graph, Function::where, {band, a, constant(graph, node.dtype, 0)});
}

NodeId product(Graph& graph, NodeId a, NodeId b) {
  const Node &left = graph[a], &right = graph[b];
  const Extents shape{broadcast(left.shape.batch, right.shape.batch), left.shape.rows,
                      right.shape.cols};
  const PatternId pattern = left.sparse() && right.sparse()
                                ? graph.patterns.product(left.pattern, right.pattern)
                                : no_pattern;
  return graph.add({{Op::product}, left.dtype, shape, pattern, {a, b}});
}

NodeId with_shape(Graph& graph, NodeId a, const Extents& shape) {
  if (graph[a].op() == Op::reshape) a = graph[a].operands[0];
  const Node& node = graph[a];
  if (node.shape == shape) return a;
  if (node.op() == Op::constant) return constant(graph, node.dtype, constant_value(node), shape);
  return graph.add({{Op::reshape}, node.dtype, shape, no_pattern, {a}});
}

NodeId combined_rows(Graph& graph, NodeId a, PatternId sources, Monoid monoid) {
  const Node& node = graph[a];
  const Extents shape{node.shape.batch, graph.patterns[sources].rows, node.shape.cols};
  const bool takes_one = graph.patterns.stats(sources).is_list;
  if (takes_one && node.op() == Op::constant)
    return constant(graph, node.dtype, constant_value(node), shape);
  return graph.add({takes_one ? Operation{Op::gather} : Operation{Op::scatter, monoid},
                    node.dtype,
                    shape,
                    no_pattern,
                    {ones_at(graph, node.dtype, sources), a}});
}

NodeId gathered(Graph& graph, NodeId a, PatternId list) { return combined_rows(graph, a, list); }

NodeId gathered_columns(Graph& graph, NodeId a, PatternId list) {
  return transposed(graph, gathered(graph, flipped(graph, a), list));
}

NodeId scattered(Graph& graph, NodeId a, PatternId list, Monoid monoid) {
  return combined_rows(graph, a, graph.patterns.transpose(list), monoid);
}

Extents reduced_shape(Axis axis, const Extents& shape) {
  switch (axis) {
    case Axis::row: return {shape.batch, shape.rows, 1};
    case Axis::column: return {shape.batch, 1, shape.cols};
    case Axis::batch: return {1, shape.rows, shape.cols};
    case Axis::all: break;
  }
  return {};
}

NodeId reduced(Graph& graph, Reduction reduction, NodeId a) {
  const Node& node = graph[a];
  const Extents shape = reduced_shape(reduction.axis, node.shape);
  const PatternId pattern = reduction.axis == Axis::batch ? node.pattern : no_pattern;
  if (pattern == node.pattern && shape == node.shape) return a;
  return graph.add({{Op::reduce, reduction}, node.dtype, shape, pattern, {a}});
}

NodeId count_of(Graph& graph, DType dtype, const Extents& shape) {
  const bool varies = shape.batch.is_symbol() || shape.rows.is_symbol() || shape.cols.is_symbol();
  return varies ? graph.add({{Op::count, attr::Count{shape}}, dtype, {}})
                : constant(graph, dtype, element_bound(shape));
}

NodeId further_result(Graph& graph, NodeId a, int index) {
  const auto [dtype, shape, pattern] =
      definition_of(graph[a].op()).further_results(graph[a]).at(index - 1);
  return graph.add({{Op::result, attr::Result{index}}, dtype, shape, pattern, {a}});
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
  node.operation.order = order;
  return graph.add(node);
}

NodeId rebuilt(Graph& graph, Node node, const NodeList& operands) {
  node.operands = operands;
  return graph.add(node);
}

}  // namespace dsl::detail
