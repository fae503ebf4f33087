// Shorthands that add core nodes, for the passes.
//
// In a core graph, sparsity is explicit: the operands of a sparse map are scalars or have its
// pattern, and those of a dense map are dense. A `product` may have any pattern, and is then
// computed at those positions only.
#pragma once

#include "graph/graph.hpp"

namespace dsl::detail {

NodeId constant(Graph& graph, DType dtype, double value, const Extents& shape = {},
                PatternId pattern = no_pattern);
NodeId ones_at(Graph& graph, DType dtype, PatternId pattern);
double constant_value(const Node& node);
inline bool is_zero(const Node& node) {
  return node.op() == Op::constant && constant_value(node) == 0;
}

/// `a` at the positions of `pattern`, in a matrix of `shape`, to which a dense `a` broadcasts.
NodeId at_pattern(Graph& graph, NodeId a, PatternId pattern, const Extents& shape);
NodeId densified(Graph& graph, NodeId a);

/// Whether the node is a sparse operand at another pattern, with every entry where it was.
bool is_repatterning(const Graph& graph, const Node& node);

/// The `rows` x `cols` block of a sparse `a` at (i, j). Where it reaches past `a`, it is empty.
NodeId shifted(Graph& graph, NodeId a, Extent i, Extent j, Extent rows, Extent cols);

/// An elementwise function with the given shape and pattern, of operands that are aligned to it.
NodeId elementwise(Graph& graph, Function function, const NodeList& operands, const Extents& shape,
                   PatternId pattern);
/// The same, with the shape and pattern that the operands imply.
NodeId elementwise(Graph& graph, Function function, const NodeList& operands);

/// A view of `a`. Constants and generators absorb it.
NodeId view_of(Graph& graph, const Operation& view, NodeId a, const Extents& shape,
               PatternId pattern = no_pattern);
NodeId transposed(Graph& graph, NodeId a);

/// The same, without stacking one transpose on another, in either of its forms.
NodeId flipped(Graph& graph, NodeId a);

/// `tril` or `triu` of a dense node.
NodeId dense_triangle(Graph& graph, PatternOp side, NodeId a, Extent diagonal);

/// The whole product: sparse if both operands are.
NodeId product(Graph& graph, NodeId a, NodeId b);

/// The elements of a dense `a`, in row-major order.
NodeId with_shape(Graph& graph, NodeId a, const Extents& shape);

/// Row i combines the rows of a dense `a` that row i of `sources` lists, and is 0 if that is empty.
NodeId combined_rows(Graph& graph, NodeId a, PatternId sources, Monoid monoid = Monoid::sum);
/// The rows, or the columns, that a list names.
NodeId gathered(Graph& graph, NodeId a, PatternId list);
NodeId gathered_columns(Graph& graph, NodeId a, PatternId list);
/// Row i combines the rows whose index in the list is i.
NodeId scattered(Graph& graph, NodeId a, PatternId list, Monoid monoid = Monoid::sum);

Extents reduced_shape(Axis axis, const Extents& shape);
NodeId reduced(Graph& graph, Reduction reduction, NodeId a);

/// The number of elements of `shape`, as a scalar.
NodeId count_of(Graph& graph, DType dtype, const Extents& shape);

/// Result `index` of `a`, whose first is `a` itself.
NodeId further_result(Graph& graph, NodeId a, int index);

inline bool is_tile_result(const Graph& graph, const Node& node) {
  return node.op() == Op::result && graph.operand(node).op() == Op::tiles;
}

/// Whether it is a further result that holds values, and so can be written where an output is.
inline bool is_value_result(const Graph& graph, const Node& node) {
  return is_tile_result(graph, node) || (node.op() == Op::result && node.dtype != DType::i32 &&
                                         is_decomposition(graph.operand(node).op()));
}

/// `a` in `dtype`.
NodeId converted(Graph& graph, NodeId a, DType dtype);

/// A node that has an order, with another.
NodeId in_order(Graph& graph, Node node, Order order);

/// Makes each node that the outputs need anew: `form(node, old id)`, given the new operands.
template <class Form>
std::vector<NodeId> transformed(Graph& graph, std::span<const NodeId> outputs, const Form& form) {
  std::vector<NodeId> forms(graph.size());
  for (const NodeId id : graph.reachable(outputs)) {
    Node node = graph[id];
    for (NodeId& operand : node.operands) operand = forms[operand];
    forms[id] = form(node, id);
  }
  std::vector<NodeId> result;
  for (const NodeId output : outputs) result.push_back(forms[output]);
  return result;
}

/// The node with other operands.
NodeId rebuilt(Graph& graph, Node node, const NodeList& operands);

}  // namespace dsl::detail
