// Products with a transposed sparse factor, which dense times sparse has too.
#include <algorithm>

#include "graph/build.hpp"
#include "planner/cost.hpp"
#include "planner/rules/rules.hpp"

namespace dsl::detail {
namespace {

/// Past this many columns, building the transpose takes less time than scattering saves.
constexpr Index most_scattered_columns = 4;

/// Through a transposed pattern, values are read in no order, which is slow once they leave the
/// cache.
constexpr double most_cached_entries = 1 << 17;

/// How many elementwise operations a transposed pattern is followed through.
constexpr int most_maps = 4;

/// The node's transpose, if that needs no transposed pattern.
Rewritten before_transposing(Graph& graph, NodeId id, int depth = most_maps) {
  Node node = graph[id];
  if (node.scalar()) return id;
  const PatternFormula formula = graph.patterns[node.pattern];
  if (formula.op != PatternOp::transpose) return {};
  if (node.operation == Operation{Op::realign, attr::Realignment{true}})
    return graph.operand(node).pattern == formula.a ? Rewritten(node.operands[0]) : std::nullopt;

  if (node.op() == Op::sample) {
    node.operands = {flipped(graph, node.operands[0])};
  } else if (node.op() == Op::map && depth > 0) {
    for (NodeId& operand : node.operands) {
      const Rewritten before = before_transposing(graph, operand, depth - 1);
      if (!before) return {};
      operand = *before;
    }
  } else if (node.op() != Op::constant) {
    return {};
  }
  std::swap(node.shape.rows, node.shape.cols);
  node.pattern = formula.a;
  return graph.add(node);
}

Rewritten scatter_product(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph;
  const Node& node = graph[id];
  const Program& program = rewriter.program;
  if (program.machine.gpu() || rewriter.asked == Lowering::jit) return {};
  const bool sums_rows = node.is(reductions::row_sum) && graph.operand(node).sparse();
  const bool over_semiring =
      node.op() == Op::semiring_product && !node.sparse() && graph.operand(node, 0).sparse();
  if ((node.op() != Op::spmm && !sums_rows && !over_semiring) ||
      node.shape.cols > most_scattered_columns)
    return {};
  if (program.use == Use::repeatedly &&
      matrix_size(graph, node.operands[0]).entries <= most_cached_entries)
    return {};
  const Rewritten rows = before_transposing(graph, node.operands[0]);
  if (!rows) return {};
  const NodeId weights = sums_rows ? constant(graph, node.dtype, 1, {1, graph[*rows].shape.rows, 1})
                                   : node.operands[1];
  if (node.shape.batch != std::max(graph[*rows].shape.batch, graph[weights].shape.batch)) return {};
  const SemiringTerms terms = over_semiring ? node.get<SemiringTerms>() : SemiringTerms{};
  return graph.add(
      {{Op::transposed_spmm, terms}, node.dtype, node.shape, no_pattern, {*rows, weights}});
}

/// Whether the node is dense times sparse, in its transposed form, or elementwise work on that.
bool is_flipped_product(const Graph& graph, NodeId id, int depth = 2 * most_maps) {
  const Node& node = graph[id];
  if (node.op() == Op::spmm) return node.get<attr::Gathering>().is_flipped;
  if (node.op() != Op::map || depth == 0) return false;
  const auto inner = std::ranges::find_if(node.operands, [&](NodeId operand) {
    return graph[operand].op() == Op::spmm ||
           (graph[operand].op() == Op::map && graph[operand].shape == node.shape);
  });
  return inner != node.operands.end() && is_flipped_product(graph, *inner, depth - 1);
}

Rewritten map_before_transposing(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph;
  Node map = graph[id];
  if (map.op() != Op::map || map.sparse() || map.is(Function::copy)) return {};
  const auto is_product = [&](NodeId operand) {
    return graph[operand].op() == Op::transpose && graph[operand].shape == map.shape &&
           is_flipped_product(graph, graph[operand].operands[0]);
  };
  // Any other operand that is computed would have to be stored, to be read the other way.
  const auto moves_freely = [&](NodeId operand) {
    const Node& node = graph[operand];
    return node.view() || is_leaf(node.op()) || is_generator(node.op()) || node.scalar();
  };
  if (std::ranges::none_of(map.operands, is_product) ||
      !std::ranges::all_of(map.operands, moves_freely))
    return {};
  for (NodeId& operand : map.operands) operand = flipped(graph, operand);
  std::swap(map.shape.rows, map.shape.cols);
  return transposed(graph, graph.add(map));
}

}  // namespace

const Rule rules::scatter_transposed_product{
    "scatter-transposed-product", "a thin product reads a transposed factor as it is stored",
    "on the CPU, for up to 4 columns, if the plan runs once or the factor is large; its terms are "
    "added in double",
    scatter_product};

const Rule rules::map_in_product_order{
    "map-in-product-order", "dense times sparse is made a column at a time, and so is work on it",
    exact, map_before_transposing};

}  // namespace dsl::detail
