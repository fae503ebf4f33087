// Pushing blocks, batch members and value vectors down towards the leaves.
#include "graph/build.hpp"
#include "graph/op_table.hpp"
#include "graph/shapes.hpp"
#include "planner/rules.hpp"

namespace dsl::detail {
namespace {

enum Dimensions : std::uint8_t { in_rows = 1, in_cols = 2, in_both = 3 };

/// The piece of `id` that the part needs. An extent of 1 broadcasts, so it stays as it is.
NodeId needed_piece(Graph& graph, const Node& part, NodeId id, Dimensions dimensions) {
  const Node& node = graph[id];
  if (part.op() == Op::slice) {
    if (node.shape.batch == 1) return id;
    return view_of(graph, part.operation, id, {1, node.shape.rows, node.shape.cols}, node.pattern);
  }
  const bool rows = (dimensions & in_rows) != 0 && node.shape.rows != 1;
  const bool cols = (dimensions & in_cols) != 0 && node.shape.cols != 1;
  const Shape shape{node.shape.batch, rows ? part.shape.rows : node.shape.rows,
                    cols ? part.shape.cols : node.shape.cols};
  if (shape == node.shape) return id;
  const Index i = rows ? part.operation.arguments[0] : 0;
  const Index j = cols ? part.operation.arguments[1] : 0;
  if (node.sparse()) {
    return graph.add({{Op::realign, Function::copy, {0, i, j}},
                      node.dtype,
                      shape,
                      graph.patterns.block(node.pattern, i, j, shape.rows, shape.cols),
                      {id}});
  }
  return view_of(graph, {Op::block, Function::copy, {i, j, shape.rows, shape.cols}}, id, shape);
}

Rewritten push_part_down(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph;
  const Node& part = graph[id];
  if (part.op() != Op::block && part.op() != Op::slice) return {};
  const NodeId whole = part.operands[0];
  if (rewriter.needed_whole(whole)) return {};

  Node pushed = graph[whole];
  pushed.shape = part.shape;
  NodeList& operands = pushed.operands;
  if (pushed.op() == Op::product) {
    operands = {needed_piece(graph, part, operands[0], in_rows),
                needed_piece(graph, part, operands[1], in_cols)};
    return graph.add(pushed);
  }
  const bool pointwise = pushed.op() == Op::map || pushed.op() == Op::cast ||
                         pushed.op() == Op::dense || pushed.op() == Op::sample;
  // Large blocks of a shared map overlap, as in a stencil, and would each compute it again.
  const bool large = element_count(part.shape) >= element_count(graph[whole].shape) / 16;
  const bool repeats =
      part.op() == Op::block && large && rewriter.shared(whole) && rewriter.needed_whole(id);
  if (!pointwise || repeats) return {};
  for (NodeId& operand : operands) operand = needed_piece(graph, part, operand, in_both);
  return graph.add(pushed);
}

Rewritten push_values_down(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph;
  const Node& node = graph[id];
  if (node.op() != Op::with_values && !is_total(node.op())) return {};
  const Node& values = graph.operand(node);
  if (values.op() == Op::values) {
    const NodeId sparse = values.operands[0];
    if (is_total(node.op())) return reduced(graph, node.op(), sparse);
    if (graph[sparse].pattern == node.pattern) return sparse;
  }
  if (is_total(node.op()) || values.op() != Op::map || values.sparse() ||
      rewriter.shared(node.operands[0]))
    return {};

  NodeList operands = values.operands;
  for (NodeId& operand : operands) {
    const Shape& shape = graph[operand].shape;
    if (shape.rows != values.shape.rows || graph[operand].scalar()) continue;
    operand = view_of(graph, node.operation, operand,
                      {shape.batch, node.shape.rows, node.shape.cols}, node.pattern);
  }
  return elementwise(graph, values.operation.function, operands, node.shape, node.pattern);
}

}  // namespace

const Rule rules::push_part{"push-part", "only the part that is read is computed", exact,
                            push_part_down};

const Rule rules::push_values{"push-values",
                              "work on a vector of values is done on the entries themselves", exact,
                              push_values_down};

}  // namespace dsl::detail
