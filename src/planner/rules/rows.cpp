// Moving a gather to where it costs least, and turning a segment softmax into gathers and scatters.
#include "graph/box.hpp"
#include "graph/build.hpp"
#include "graph/ops/definition.hpp"
#include "graph/repeats.hpp"
#include "graph/sparse_factors.hpp"
#include "ir/sweep.hpp"
#include "planner/cost.hpp"
#include "planner/rules/rules.hpp"

namespace dsl::detail {
namespace {

/// The rows of a dense or sparse node that a list names. One that is broadcast stays so.
NodeId rows_named(Graph& graph, NodeId id, PatternId list) {
  const Node& node = graph[id];
  if (!node.sparse()) return node.shape.rows == 1 ? id : gathered(graph, id, list);
  const Extents shape{node.shape.batch, graph.patterns[list].rows, node.shape.cols};
  return graph.add({{Op::product},
                    node.dtype,
                    shape,
                    graph.patterns.product(list, node.pattern),
                    affordable_factors(graph, {ones_at(graph, node.dtype, list), id})});
}

/// If something else reads the source, the rows that are taken are computed twice.
bool taking_saves_work(const Rewriter& rewriter, NodeId source, Extent rows) {
  constexpr double least_saving_if_shared = 8;
  const Extents& shape = rewriter.graph[source].shape;
  const double taken = rows.bound(), all = shape.rows.bound();
  if (rewriter.shared(source)) return least_saving_if_shared * taken <= all;
  // Even as many rows are better taken from the factors than from a wide matrix.
  return taken < all || (taken == all && shape.cols > max_features);
}

/// A block of a sparse matrix that is made row by row, such as one query's attention weights.
Rewritten take_block_before_computing(Rewriter& rewriter, const Node& block) {
  Graph& graph = rewriter.graph;
  const std::optional<Box> taken = part_taken(graph, block);
  Node node = graph.operand(block);
  const bool is_by_rows = node.op() == Op::map || node.op() == Op::cast ||
                          node.op() == Op::sample ||
                          definition_of(node.op()).row_program != nullptr;
  if (!taken || !is_by_rows || taken->shape.rows == node.shape.rows || taken->first.rows < 0 ||
      taken->first.rows + taken->shape.rows > node.shape.rows ||
      graph.patterns.stats(node.pattern).mask_class != MaskClass::implicit ||
      !taking_saves_work(rewriter, block.operands[0], taken->shape.rows))
    return {};
  node.shape.rows = taken->shape.rows;
  const Box rows{{0, taken->first.rows, 0}, node.shape};
  node.pattern =
      graph.patterns.block(node.pattern, rows.first.rows, 0, node.shape.rows, node.shape.cols);
  for (NodeId& operand : node.operands) {
    const Node& whole = graph[operand];
    operand = whole.sparse() && is_generator(whole.op())
                  ? view_of(graph, {Op::block, attr::Corner{rows.first}}, operand,
                            {whole.shape.batch, node.shape.rows, node.shape.cols}, node.pattern)
                  : cut_broadcast(graph, operand, rows);
  }
  if (node.type() == block.type()) return graph.add(node);
  return graph.add({{Op::realign, attr::Realignment{false, 0, taken->first.cols}},
                    block.dtype,
                    block.shape,
                    block.pattern,
                    {graph.add(node)}});
}

Rewritten take_before_computing(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph;
  const Node& gather = graph[id];
  if (gather.op() == Op::realign) return take_block_before_computing(rewriter, gather);
  if (gather.op() != Op::gather) return {};
  const PatternId list = graph.operand(gather).pattern;
  NodeId source = gather.operands[1];
  if (!taking_saves_work(rewriter, source, gather.shape.rows)) return {};

  Node node = graph[source];
  if (node.op() == Op::transpose && graph.operand(node).op() == Op::map) {
    const Extents shape = node.shape;
    node = graph.operand(node);
    node.shape = shape;
    for (NodeId& operand : node.operands) operand = flipped(graph, operand);
  }
  const bool multiplies = node.op() == Op::product || node.op() == Op::semiring_product;
  const bool is_by_rows = node.op() == Op::map || node.op() == Op::cast || node.op() == Op::dense ||
                          node.reduces(Axis::row) ||
                          node.operation == Operation{Op::norm, Axis::row} ||
                          definition_of(node.op()).row_program != nullptr;
  if (!multiplies && !is_by_rows) return {};
  for (NodeId& operand : std::span(node.operands.data(), multiplies ? 1 : node.operands.size()))
    operand = rows_named(graph, operand, list);
  node.shape = gather.shape;
  return graph.add(node);
}

bool repeats_rows(const Graph& graph, const Node& node) {
  return node.op() == Op::gather &&
         graph.operand(node, 1).shape.rows.bound() < node.shape.rows.bound();
}

/// Each row of the node comes from that row of its first operand.
NodeId gathered_last(Graph& graph, Node node) {
  const Node& left = graph.operand(node);
  if (!repeats_rows(graph, left)) return graph.add(node);
  node.shape.rows = graph.operand(left, 1).shape.rows;
  node.operands[0] = left.operands[1];
  return gathered(graph, graph.add(node), graph.operand(left).pattern);
}

/// `hstack(a, b) * W` as `a * W1 + b * W2`, where that lets a part be multiplied before its gather.
Rewritten multiplied_by_parts(Graph& graph, const Node& node) {
  const Node &stack = graph.operand(node), &right = graph.operand(node, 1);
  const auto repeats = [&](NodeId part) { return repeats_rows(graph, graph[part]); };
  if (node.pinned() || right.sparse() || !stack.get<attr::Stacking>().side_by_side ||
      std::ranges::none_of(stack.operands, repeats))
    return {};
  const std::vector<Box> boxes = stacked_boxes(graph, stack);
  NodeId sum = 0;
  for (std::size_t part = 0; part < boxes.size(); ++part) {
    const Box rows{{0, boxes[part].first.cols, 0},
                   {right.shape.batch, boxes[part].shape.cols, right.shape.cols}};
    const NodeId term = gathered_last(
        graph, graph[product(graph, stack.operands[part], cut(graph, node.operands[1], rows))]);
    sum = part == 0 ? term : elementwise(graph, Function::add, {sum, term});
  }
  return sum;
}

Rewritten compute_before_gathering(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph;
  const Node& node = graph[id];
  // A kernel has one element type, so a cast of a message would have it stored.
  if (node.op() == Op::cast) return gathered_last(graph, node);
  if (node.op() != Op::product || node.sparse()) return {};
  // A mask, or the rules for matrices that are never formed, could not see through the gather.
  if (!rewriter.needed_whole(id) ||
      (node.shape.cols > max_features && is_expansive_product(graph, id)))
    return {};
  const Node& left = graph.operand(node);
  if (left.op() == Op::stack && !left.sparse()) return multiplied_by_parts(graph, node);
  return gathered_last(graph, node);
}

/// Matrices that share a factor become the rows of one, as for the queries of one group of heads.
Rewritten multiply_groups_at_once(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph;
  const Node& node = graph[id];
  if (node.op() != Op::product || node.sparse()) return {};
  const Node &left = graph.operand(node, 0), &right = graph.operand(node, 1);
  const bool is_transposed = right.op() == Op::transpose;
  const NodeId repeated = is_transposed ? right.operands[0] : node.operands[1];
  const NodeId shared = without_repeats(graph, repeated);
  if (shared == repeated || left.sparse() || left.shape.batch != right.shape.batch) return {};
  const Extent groups = graph[shared].shape.batch;
  if (groups == left.shape.batch) return {};
  const NodeId rows =
      with_shape(graph, node.operands[0],
                 {groups, left.shape.batch / groups * left.shape.rows, left.shape.cols});
  const NodeId all = product(graph, rows, is_transposed ? transposed(graph, shared) : shared);
  return with_shape(graph, in_order(graph, graph[all], node.order()), node.shape);
}

/// The row program of `softmax`, with a scatter and a gather for each reduction.
Rewritten softmax_by_scatters(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph;
  const Node& node = graph[id];
  if (node.op() != Op::segment_softmax) return {};
  const PatternId list = graph.operand(node).pattern;
  const RowProgram program = definition_of(Op::softmax).row_program();
  std::vector<NodeId> values;
  for (const RowValue& value : program.values) {
    NodeList operands;
    for (const int of : value.operands) {
      const bool goes_to_rows = program.values[of].per_row && !value.per_row;
      operands.push_back(goes_to_rows ? gathered(graph, values[of], list) : values[of]);
    }
    if (value.code == RowValue::Code::load) {
      values.push_back(node.operands[1]);
    } else if (value.code == RowValue::Code::map) {
      values.push_back(elementwise(graph, value.function, operands));
    } else {
      values.push_back(scattered(graph, operands[0], list,
                                 value.monoid == Monoid::peak ? Monoid::max : value.monoid));
    }
  }
  return values.back();
}

}  // namespace

const Rule rules::take_rows_early{"take-rows-early", "only the rows that are taken are computed",
                                  exact, take_before_computing};

const Rule rules::take_rows_late{"take-rows-late",
                                 "a row that is taken many times is multiplied or cast once", exact,
                                 compute_before_gathering};

const Rule rules::share_repeated_factor{"share-repeated-factor",
                                        "a repeated matrix is read once, and not copied", exact,
                                        multiply_groups_at_once};

const Rule rules::expand_segment_softmax{{}, {}, exact, softmax_by_scatters};

}  // namespace dsl::detail
