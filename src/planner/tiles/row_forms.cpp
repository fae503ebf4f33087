#include "planner/tiles/row_forms.hpp"

#include "graph/build.hpp"
#include "graph/ops/definition.hpp"

namespace dsl::detail {
namespace {

NodeId written_out(Graph& graph, const Node& node, const RowProgram& program) {
  std::vector<NodeId> values;
  for (const RowValue& value : program.values) {
    NodeList operands;
    for (const int operand : value.operands) operands.push_back(values[operand]);
    if (value.code == RowValue::Code::load) {
      values.push_back(node.operands[0]);
    } else if (value.code == RowValue::Code::reduce) {
      values.push_back(reduced(graph, {Axis::row, value.monoid}, operands[0]));
    } else if (value.per_row) {
      values.push_back(elementwise(graph, value.function, operands));
    } else {
      values.push_back(elementwise(graph, value.function, operands, node.shape, node.pattern));
    }
  }
  return values.back();
}

NodeId reduced_by_rows(Graph& graph, const Node& node) {
  const auto [axis, monoid] = node.get<Reduction>();
  const NodeId matrix = node.operands[0];
  if (axis == Axis::column)
    return transposed(graph, reduced(graph, {Axis::row, monoid}, flipped(graph, matrix)));
  const NodeId rows = reduced(graph, {Axis::row, monoid}, matrix);
  return axis == Axis::row ? rows : reduced(graph, {axis, monoid}, rows);
}

NodeId matrix_times_factor(Graph& graph, NodeId matrix, NodeId factor) {
  if (graph[factor].shape.cols != 1) return product(graph, matrix, factor);
  return reduced(graph, reductions::row_sum,
                 elementwise(graph, Function::multiply, {matrix, flipped(graph, factor)}));
}

/// The node, which has the elements of its operand at `pattern`, in order.
NodeId as_sample(Graph& graph, const Node& node, PatternId pattern) {
  const NodeId entries = at_pattern(graph, node.operands[0], pattern, graph.operand(node).shape);
  const Extents column{node.shape.batch, node.shape.rows * node.shape.cols, 1};
  return with_shape(graph, view_of(graph, {Op::values}, entries, column), node.shape);
}

/// A part of a sparse matrix, by way of a sample that has the same entries.
NodeId realigned_sample(Graph& graph, const Node& node) {
  const Extents& whole = graph.operand(node).shape;
  const attr::Realignment& shift = node.get<attr::Realignment>();
  const PatternId pattern =
      graph.patterns.block(node.pattern, -shift.row, -shift.col, whole.rows, whole.cols);
  const NodeId sample = at_pattern(graph, densified(graph, node.operands[0]), pattern, whole);
  return graph[sample].type() == node.type() ? sample : rebuilt(graph, node, {sample});
}

NodeId drain_by_rows(Graph& graph, const Node& node, std::size_t position) {
  const NodeId a = node.operands.front(), b = node.operands.back();
  const Extents& whole = graph[a].shape;
  PatternTable& patterns = graph.patterns;
  if (node.op() == Op::reduce) return reduced_by_rows(graph, node);
  if (node.op() == Op::product && position == 0) return matrix_times_factor(graph, a, b);
  if (node.op() == Op::product)
    return transposed(graph, matrix_times_factor(graph, flipped(graph, b), flipped(graph, a)));
  if (node.op() == Op::diagonal)
    return as_sample(graph, node, patterns.identity(whole.rows, whole.cols));
  if (node.op() == Op::realign) return realigned_sample(graph, node);
  if (node.op() != Op::block) return graph.add(node);
  const Extents& corner = node.get<attr::Corner>().first;
  return as_sample(graph, node,
                   patterns.block(patterns.full(node.shape.rows, node.shape.cols), -corner.rows,
                                  -corner.cols, whole.rows, whole.cols));
}

}  // namespace

std::vector<NodeId> in_row_forms(Graph& graph, std::span<const NodeId> outputs,
                                 const Streaming& streaming) {
  return transformed(graph, outputs, [&](const Node& node, NodeId old) {
    if (const auto position = streaming.drained[old]) return drain_by_rows(graph, node, *position);
    const auto row_program = definition_of(node.op()).row_program;
    return row_program != nullptr && streaming.implicit[old]
               ? written_out(graph, node, row_program())
               : graph.add(node);
  });
}

}  // namespace dsl::detail
