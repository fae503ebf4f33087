#include "planner/forms/fill.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include "graph/build.hpp"
#include "planner/forms/scaling.hpp"

namespace dsl::detail {
namespace {

/// Whether the function of zeros alone is 0.
bool keeps_zeros(Function function) {
  switch (function) {
    case Function::maximum:
    case Function::minimum:
    case Function::where:
    case Function::less:
    case Function::greater: return true;
    default: return sparsity_of(function) != Sparsity::never && function != Function::divide;
  }
}

struct FillAndPattern {
  NodeId fill = 0;
  PatternId pattern = no_pattern;
};

FillAndPattern fill_and_pattern(Graph& graph, const Node& node,
                                const std::map<NodeId, FillAndPattern>& known) {
  if (node.op() == Op::constant) return {constant(graph, node.dtype, constant_value(node))};
  if (node.op() == Op::dense) return {constant(graph, node.dtype, 0), graph.operand(node).pattern};

  NodeList fills = node.operands;
  PatternId pattern = no_pattern;
  for (NodeId& id : fills) {
    const FillAndPattern own = is_broadcast(graph[id]) ? FillAndPattern{id} : known.at(id);
    id = own.fill;
    if (own.pattern == no_pattern) continue;
    pattern = pattern == no_pattern ? own.pattern : graph.patterns.unite(pattern, own.pattern);
  }
  if (node.op() == Op::transpose) {
    return {flipped(graph, fills[0]),
            pattern == no_pattern ? no_pattern : graph.patterns.transpose(pattern)};
  }
  const bool zeros = std::ranges::all_of(fills, [&](NodeId id) { return is_zero(graph[id]); });
  if (zeros && keeps_zeros(node.operation.function))
    return {constant(graph, node.dtype, 0), pattern};
  return {node.op() == Op::cast ? converted(graph, fills[0], node.dtype)
                                : elementwise(graph, node.operation.function, fills),
          pattern};
}

NodeId ones_at(Graph& graph, NodeId entries) {
  const Node& node = graph[entries];
  return constant(graph, DType::f64, 1, {1, node.shape.rows, node.shape.cols}, node.pattern);
}

}  // namespace

SparsePlusFill::SparsePlusFill(const Forms& forms, NodeId id, bool flips) {
  Graph& graph = forms.graph;
  std::map<NodeId, FillAndPattern> known;
  for (const NodeId part : forms.beneath(
           id, [&](NodeId of) { return forms.has_fill(of) && graph[of].op() != Op::dense; })) {
    if (forms.has_fill(part)) known[part] = fill_and_pattern(graph, graph[part], known);
  }
  shape = graph[id].shape;
  fill = known.at(id).fill;
  // The rules for masks bring this down to the sparse operands.
  if (const PatternId pattern = known.at(id).pattern; pattern != no_pattern)
    entries = at_pattern(graph, id, pattern, shape);
  if (!flips) return;
  std::swap(shape.rows, shape.cols);
  fill = flipped(graph, fill);
  if (entries) entries = flipped(graph, *entries);
}

Wide SparsePlusFill::absent_times(const WideArithmetic& wide, const Wide& x,
                                  const Support& support) const {
  Graph& graph = wide.graph;
  if (is_zero(graph[fill])) {
    // All that a zero can add is NaN, from an element of `x` that is not finite.
    const NodeId zero = constant(graph, DType::f64, 0);
    if (wide.is_ones(x)) return {zero};
    return {reduced(graph, reductions::col_sum,
                    elementwise(graph, Function::multiply, {x.front(), zero}))};
  }
  // It is 1 where `x` has an element that is multiplied at all.
  const NodeId read = wide.node(x).sparse() ? ones_at(graph, x.front())
                                            : kept_within(graph, support, wide.ones(shape.cols)[0]);
  const Wide part = graph[fill].shape.cols > 1 ? absent_sums_weighted_by_fill(wide, x, read)
                                               : wide.multiply(absent_sums(wide, x), wide.of(fill));
  return kept_within(wide, absent_sums(WideArithmetic(graph, 1), {read}).front(), part);
}

NodeId SparsePlusFill::extreme(Graph& graph, Reduction reduction) const {
  const DType dtype = graph[fill].dtype;
  const bool least = reduction == reductions::min;
  constexpr double infinity = std::numeric_limits<double>::infinity();
  NodeId result = elementwise(graph, Function::where,
                              {converted(graph, absent_counts(graph), dtype), fill,
                               constant(graph, dtype, least ? infinity : -infinity)},
                              {shape.batch, shape.rows, 1}, no_pattern);
  result = reduced(graph, reduction, result);
  if (!entries) return result;
  return elementwise(graph, least ? Function::minimum : Function::maximum,
                     {reduced(graph, reduction, *entries), result});
}

NodeId SparsePlusFill::absent_counts(Graph& graph) const {
  const NodeId cols = count_of(graph, DType::f64, {1, 1, shape.cols});
  if (!entries) return cols;
  return elementwise(graph, Function::subtract,
                     {cols, reduced(graph, reductions::row_sum, ones_at(graph, *entries))});
}

/// For each row, the sum of the rows of `x` at its absent columns.
Wide SparsePlusFill::absent_sums(const WideArithmetic& wide, const Wide& x) const {
  if (wide.is_ones(x)) return {absent_counts(wide.graph)};
  Wide all = wide.col_sums(x);
  if (!entries) return all;
  return wide.subtract(all, wide.densified(wide.product({ones_at(wide.graph, *entries)}, x)));
}

/// A fill that is not finite cannot be taken out of a sum again, so it is counted apart.
Wide SparsePlusFill::absent_sums_weighted_by_fill(const WideArithmetic& wide, const Wide& x,
                                                  NodeId read) const {
  Graph& graph = wide.graph;
  const NodeId weights = wide.of(flipped(graph, fill)).front();
  const NodeId finite = elementwise(graph, Function::finite_part, {weights});
  NodeId unbounded = elementwise(graph, Function::subtract, {weights, finite});
  if (!graph[read].sparse() && !wide.is_ones({read}))
    unbounded = kept_within(graph, read, unbounded);

  const WideArithmetic plain(graph, 1);
  const Wide of_unbounded =
      kept_within(plain, absent_sums(plain, {kept_within(graph, unbounded, read)}).front(),
                  plain.col_sums(plain.multiply({x.front()}, {unbounded})));
  const Wide weighted = wide.is_ones(x) ? Wide{finite} : wide.multiply(x, {finite});
  return wide.add(absent_sums(wide, weighted), of_unbounded);
}

}  // namespace dsl::detail
