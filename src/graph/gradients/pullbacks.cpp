#include "graph/gradients/pullbacks.hpp"

#include "graph/build.hpp"
#include "graph/gradients/cotangent.hpp"
#include "graph/gradients/derivatives.hpp"
#include "graph/op_table.hpp"
#include "graph/views.hpp"

namespace dsl::detail {
namespace {

/// A block's cotangent as a sparse one of the matrix that it was taken from.
NodeId placed_in(Graph& graph, const Node& operand, const Node& block, NodeId g, Index i, Index j) {
  if (!graph[g].sparse()) {
    const Shape shape{graph[g].shape.batch, block.shape.rows, block.shape.cols};
    g = at_pattern(graph, g,
                   block.sparse() ? block.pattern : graph.patterns.full(shape.rows, shape.cols),
                   shape);
  }
  const Shape shape{graph[g].shape.batch, operand.shape.rows, operand.shape.cols};
  const PatternId pattern = graph.patterns.block(graph[g].pattern, -i, -j, shape.rows, shape.cols);
  return graph.add(
      {{Op::realign, Function::copy, {0, -i, -j}}, operand.dtype, shape, pattern, {g}});
}

/// `g` in matrix `k` of a batch, and 0 in the others.
NodeId placed_in_batch(Graph& graph, const Node& batch, NodeId g, Index k) {
  const auto band = [&](const Layout& position) {
    return graph.add({with_layout(Op::band, position), batch.dtype, {batch.shape.batch, 1, 1}});
  };
  const NodeId is_k = scaled_by(graph, band({-k, 1, 0, 0}), band({k, -1, 0, 0}));
  const Shape shape{batch.shape.batch, graph[g].shape.rows, graph[g].shape.cols};
  return elementwise(graph, Function::where, {is_k, g, constant(graph, batch.dtype, 0)}, shape,
                     graph[g].pattern);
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
  g = spread_over(graph, node, g);
  if (node.op() == Op::log_softmax) {
    const NodeId total = reduced(graph, Op::row_sum, g);
    return map(Function::subtract, {g, map(Function::multiply, {map(Function::exp, {y}), total})});
  }
  const NodeId mean = reduced(graph, Op::row_sum, map(Function::multiply, {g, y}));
  return map(Function::multiply, {y, map(Function::subtract, {g, mean})});
}

/// For an operation that may broadcast its operand, and keeps only the positions that it stores.
NodeId summed_for(Graph& graph, const Node& node, const Node& operand, NodeId term) {
  const bool only_stored =
      operand.sparse() && graph.patterns.is_subset(operand.pattern, node.pattern);
  return summed_to(graph, only_stored ? term : confined(graph, node, term), node.shape,
                   operand.shape);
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

std::optional<NodeId> pull_back(Graph& graph, NodeId id, NodeId g, std::size_t position) {
  const Node &node = graph[id], &operand = graph.operand(node, position);
  const auto& [first, second, third, fourth] = node.operation.arguments;
  switch (node.op()) {
    case Op::map: {
      const std::optional<NodeId> term = pulled_through_map(graph, id, g, position);
      return term ? std::optional(summed_for(graph, node, operand, *term)) : std::nullopt;
    }
    case Op::realign:
      if (operand.shape.rows != node.shape.rows || operand.shape.cols != node.shape.cols)
        return placed_in(graph, operand, node, g, second, third);
      [[fallthrough]];
    case Op::sample: return summed_for(graph, node, operand, g);
    case Op::cast:
      return graph.add({{Op::cast}, operand.dtype, graph[g].shape, graph[g].pattern, {g}});
    case Op::transpose: return flipped(graph, g);
    case Op::block: return placed_in(graph, operand, node, g, first, second);
    case Op::slice: return placed_in_batch(graph, operand, g, first);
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
    case Op::product: return pulled_through_product(graph, node, g, position);
    default: return pulled_through_factorization(graph, id, spread_over(graph, node, g), position);
  }
}

}  // namespace dsl::detail
