#include "planner/desugar.hpp"

#include <algorithm>
#include <limits>

#include "graph/build.hpp"
#include "graph/gradients/backward.hpp"
#include "graph/views.hpp"
#include "planner/rules/sparse_products.hpp"

namespace dsl::detail {
namespace {

/// What an operation gives when its operand has no elements.
double value_of_nothing(Op op) {
  using Limits = std::numeric_limits<double>;
  switch (op) {
    case Op::max:
    case Op::row_max: return -Limits::infinity();
    case Op::min: return Limits::infinity();
    case Op::mean: return Limits::quiet_NaN();
    default: return 0;
  }
}

NodeId dropped(Graph& graph, const Node& node) {
  const NodeId noise = graph.add({with_layout(Op::noise, row_major(node.shape)),
                                  node.dtype,
                                  node.shape,
                                  no_pattern,
                                  {node.operands[1]}});
  return elementwise(graph, Function::drop, {node.operands[0], noise, node.operands[2]}, node.shape,
                     node.pattern);
}

NodeId diagonal_of(Graph& graph, const Node& node) {
  const NodeId a = node.operands[0];
  const Shape& shape = graph[a].shape;
  if (graph[a].op() == Op::input && !graph[a].sparse()) {
    return view_of(graph, node.operation, a, node.shape);
  }
  // As a mask, the diagonal is pushed down to where its few elements are computed.
  const NodeId masked =
      at_pattern(graph, a, graph.patterns.identity(shape.rows, shape.cols), shape);
  return view_of(graph, {Op::values}, masked, node.shape);
}

NodeId mean_of(Graph& graph, const Node& node) {
  const Shape& shape = graph.operand(node).shape;
  const double count = static_cast<double>(shape.batch) * static_cast<double>(shape.rows) *
                       static_cast<double>(shape.cols);
  return elementwise(
      graph, Function::divide,
      {reduced(graph, Op::sum, node.operands[0]), constant(graph, node.dtype, count)});
}

NodeId with_values_of(Graph& graph, const Node& node) {
  const NodeId values = node.operands[0];
  const Shape shape{graph[values].shape.batch, node.shape.rows, node.shape.cols};
  return at_pattern(graph, view_of(graph, {Op::with_values}, values, shape, node.pattern),
                    node.pattern, node.shape);
}

NodeId factorization_form(Graph& graph, const Node& node) {
  const bool upper = node.operation.arguments[0] != 0;
  const NodeId a = upper ? transposed(graph, node.operands[0]) : node.operands[0];
  const Shape& shape = graph[a].shape;
  const auto apply = [&](Op op, const NodeList& operands, bool transposes = false) {
    return graph.add(
        {{op, Function::copy, {transposes ? 1 : 0}}, node.dtype, node.shape, no_pattern, operands});
  };
  const auto checked = [&](NodeId factor) {
    const Node& last = graph[node.operands.back()];
    const Index slot = last.op() == Op::info ? last.operation.arguments[0] : -1;
    return graph.add({{Op::checked, Function::copy, {slot}},
                      node.dtype,
                      graph[factor].shape,
                      no_pattern,
                      {factor}});
  };
  const auto lu = [&] {
    return graph.add(
        {{Op::lu_factor}, node.dtype, {shape.batch, shape.rows + 1, shape.cols}, no_pattern, {a}});
  };
  switch (node.op()) {
    case Op::cholesky: {
      const NodeId factor = checked(apply(Op::cholesky_factor, {a}));
      return upper ? transposed(graph, factor) : factor;
    }
    case Op::cholesky_solve:
      return apply(Op::substitute, {a, apply(Op::substitute, {a, node.operands[1]})}, true);
    case Op::solve_triangular: return apply(Op::substitute, {a, node.operands[1]}, upper);
    case Op::solve: return apply(Op::lu_solve, {checked(lu()), node.operands[1]});
    case Op::inverse: return apply(Op::lu_inverse, {checked(lu())});
    default: return apply(Op::lu_logdet, {lu()});
  }
}

/// `node` is as written, but its operands are already core nodes.
NodeId core_form(Graph& graph, const Node& node, BackwardPasses& backward) {
  const auto has_nothing = [&](NodeId operand) { return graph[operand].shape.empty(); };
  if (node.shape.empty() || std::ranges::any_of(node.operands, has_nothing)) {
    return constant(graph, node.dtype, value_of_nothing(node.op()), node.shape, node.pattern);
  }
  if (node.operands.empty()) return graph.add(node);

  const NodeId a = node.operands[0];
  const auto& arguments = node.operation.arguments;
  switch (node.op()) {
    case Op::map:
      return elementwise(graph, node.operation.function, node.operands, node.shape, node.pattern);
    case Op::dropout: return dropped(graph, node);
    case Op::cast: return converted(graph, a, node.dtype);
    case Op::relabel: return a;
    case Op::product:
      return node.sparse() ? rebuilt(graph, node, affordable_factors(graph, node))
                           : graph.add(node);
    case Op::transpose: return transposed(graph, a);
    case Op::tril:
    case Op::triu:
      if (!node.sparse()) return dense_triangle(graph, node.op(), a, arguments[0]);
      [[fallthrough]];
    case Op::mask:
    case Op::mask_out: return at_pattern(graph, a, node.pattern, node.shape);
    case Op::dense: return densified(graph, a);
    case Op::diag:
    case Op::with_values: return with_values_of(graph, node);
    case Op::diagonal: return diagonal_of(graph, node);
    case Op::ones_like: return constant(graph, node.dtype, 1, node.shape, node.pattern);
    case Op::values: return view_of(graph, {Op::values}, a, node.shape);
    case Op::block:
      if (node.shape == graph[a].shape) return a;
      if (node.sparse()) {
        return graph.add({{Op::realign, Function::copy, {0, arguments[0], arguments[1]}},
                          node.dtype,
                          node.shape,
                          node.pattern,
                          {a}});
      }
      [[fallthrough]];
    case Op::slice:
    case Op::unflatten:
    case Op::split_cols: return view_of(graph, node.operation, a, node.shape, node.pattern);
    case Op::cholesky:
    case Op::cholesky_solve:
    case Op::solve_triangular:
    case Op::solve:
    case Op::inverse:
    case Op::logdet: return factorization_form(graph, node);
    case Op::detach: return graph[a].op() == Op::constant ? a : graph.add(node);
    case Op::gradient: {
      const NodeId seed =
          node.operands.size() == 3 ? node.operands[1] : constant(graph, graph[a].dtype, 1);
      return backward.gradient(a, seed, node.operands.back());
    }
    case Op::mean: return mean_of(graph, node);
    case Op::dot:
      return reduced(graph, Op::sum, elementwise(graph, Function::multiply, node.operands));
    case Op::sum:
    case Op::max:
    case Op::min:
    case Op::row_sum:
    case Op::row_max:
    case Op::col_sum: return reduced(graph, node.op(), a);
    default: return graph.add(node);
  }
}

/// Pins the order of all that is computed beneath an `as_written`.
std::vector<NodeId> with_pins(Graph& graph, std::span<const NodeId> outputs) {
  std::vector<NodeId> fences = graph.reachable(outputs);
  std::erase_if(fences, [&](NodeId id) { return graph[id].op() != Op::as_written; });
  if (fences.empty()) return {outputs.begin(), outputs.end()};
  const std::vector<NodeId> beneath = graph.reachable(fences);
  return transformed(graph, outputs, [&](const Node& node, NodeId id) {
    return node.has_order() && std::ranges::binary_search(beneath, id)
               ? in_order(graph, node, Order::pinned)
               : graph.add(node);
  });
}

}  // namespace

std::vector<NodeId> desugar(Graph& graph, std::span<const NodeId> outputs) {
  std::vector<NodeId> differentiated;
  bool detaches = false;
  for (const NodeId id : graph.reachable(outputs)) {
    if (graph[id].op() == Op::gradient) differentiated.push_back(graph[id].operands.back());
    detaches |= graph[id].op() == Op::detach;
  }
  BackwardPasses backward(graph, std::move(differentiated));
  // Gradients take on the pins of written products, and desugaring makes more nodes to pin.
  std::vector<NodeId> core =
      with_pins(graph, transformed(graph, with_pins(graph, outputs), [&](const Node& node, NodeId) {
                  return core_form(graph, node, backward);
                }));
  if (!detaches) return core;
  // A `detach` has to last until the outermost gradient has been taken.
  return transformed(graph, core, [&](const Node& node, NodeId) {
    return node.op() == Op::detach ? node.operands[0] : graph.add(node);
  });
}

}  // namespace dsl::detail
