#include "mpi/planner/ownership.hpp"

#include "graph/build.hpp"
#include "graph/ops/iterative_solves.hpp"
#include "graph/sizes/distribution.hpp"
#include "support/stack_room.hpp"

namespace dsl::detail {
namespace {

const Partitioning* either(const Partitioning* a, const Partitioning* b) {
  return a != nullptr ? a : b;
}

bool is_square_sparse(const Node& node) {
  return node.sparse() && node.shape.rows == node.shape.cols;
}

/// Each element comes from the same element of each operand.
bool works_in_place(const Graph& graph, const Node& node) {
  return node.op() == Op::map || node.op() == Op::cast || node.op() == Op::as_written ||
         node.op() == Op::sample || node.op() == Op::dense || node.op() == Op::slice ||
         node.reduces(Axis::batch) || is_repatterning(graph, node);
}

}  // namespace

KeptLines lines_kept_by(const Graph& graph, const Node& node) {
  if (works_in_place(graph, node) || node.op() == Op::constant || is_generator(node.op()))
    return {true, true};
  if (const std::optional<Axis> axis = reduced_axis(node))
    return {.rows = axis == Axis::row, .cols = axis == Axis::column};
  if (node.op() == Op::softmax || node.op() == Op::log_softmax || node.op() == Op::split_cols ||
      node.op() == Op::concat_cols || is_on_diagonal(graph, node))
    return {.rows = true};
  if (node.op() == Op::gather || node.op() == Op::scatter) return {.cols = true};

  const bool is_part = node.op() == Op::block || node.op() == Op::paste || node.op() == Op::stack ||
                       (node.op() == Op::realign && node.get<attr::Realignment>().row == 0 &&
                        !node.get<attr::Realignment>().transposed);
  const auto keeps = [&](Extent Extents::* extent) {
    return is_part && std::ranges::all_of(node.operands, [&](NodeId id) {
             return graph[id].shape.*extent == node.shape.*extent;
           });
  };
  return {keeps(&Extents::rows), keeps(&Extents::cols) && !node.sparse()};
}

bool is_on_diagonal(const Graph& graph, const Node& node) {
  if (node.op() != Op::values && node.op() != Op::with_values) return false;
  const Node& matrix = node.op() == Op::values ? graph.operand(node) : node;
  const Node& column = node.op() == Op::values ? node : graph.operand(node);
  return !column.sparse() && is_square_sparse(matrix) &&
         graph.patterns[matrix.pattern].op == PatternOp::identity;
}

Distribution Ownership::lines_of(NodeId id) {
  while (std::ssize(homes_) <= id) {
    const Node& node = graph_[static_cast<NodeId>(homes_.size())];
    Distribution home = node.sparse() ? patterns_.holder_of(node.pattern) : Distribution();
    const auto is_held = [&](NodeId operand) { return has_held_entries_[operand]; };
    has_held_entries_.push_back(home.any() ||
                                (node.sparse() && std::ranges::any_of(node.operands, is_held)));
    if (!home.any()) home = inferred(node);
    const bool is_diagonal = node.sparse() && is_square_sparse(node) &&
                             graph_.patterns[node.pattern].op == PatternOp::identity;
    if (node.sparse() && (home.rows != nullptr || is_diagonal))
      home = {either(home.rows, home.cols)};
    homes_.push_back(home);
  }
  return homes_[id];
}

Distribution Ownership::inferred(const Node& node) {
  if (node.op() == Op::input)
    return global_.interned(global_.inputs[node.get<attr::Slot>().index]->distribution);
  if (node.op() == Op::transpose) return mirrored(homes_[node.operands[0]]);
  if (node.op() == Op::product) return of_product(node);
  if (node.op() == Op::diagonal)
    return {either(homes_[node.operands[0]].rows, homes_[node.operands[0]].cols)};
  if (const std::optional<Axis> axis = reduced_axis(node); axis && axis != Axis::batch)
    return of_reduction(node, *axis);
  if (node.op() != Op::iterate) return of_kept_lines(node);
  Distribution home;
  for (std::size_t place = IterationOperands::first_part; place < node.operands.size(); ++place) {
    const Distribution& part = homes_[node.operands[place]];
    home.rows = either(home.rows, either(part.rows, part.cols));
  }
  return home;
}

Distribution Ownership::of_kept_lines(const Node& node) {
  const KeptLines kept = lines_kept_by(graph_, node);
  Distribution home, of_entries;
  for (const NodeId id : node.operands) {
    const Extents& shape = graph_[id].shape;
    Distribution own = homes_[id];
    if (!kept.rows || shape.rows != node.shape.rows) own.rows = nullptr;
    if (!kept.cols || shape.cols != node.shape.cols) own.cols = nullptr;
    if (node.sparse() && graph_[id].scalar()) continue;
    if (node.sparse() && has_held_entries_[id] && own.any()) return own;
    if (node.sparse() && graph_[id].sparse() && graph_[id].op() != Op::sample && !of_entries.any())
      of_entries = own;
    home = {either(home.rows, own.rows), either(home.cols, own.cols)};
  }
  return of_entries.any() ? of_entries : home;
}

Distribution Ownership::of_reduction(const Node& node, Axis axis) {
  if (axis == Axis::all) return {};
  const Distribution operand = home_of(node.operands[0]);
  const Distribution lines = axis == Axis::row ? operand : mirrored(operand);
  const Distribution home{is_square_sparse(graph_.operand(node)) ? either(lines.rows, lines.cols)
                                                                 : lines.rows};
  return axis == Axis::row ? home : mirrored(home);
}

Distribution Ownership::of_product(const Node& product) {
  const Distribution &a = homes_[product.operands[0]], &b = homes_[product.operands[1]];
  const bool sums_sparse_lines = (graph_.operand(product, 0).sparse() && a.cols != nullptr) ||
                                 (graph_.operand(product, 1).sparse() && b.rows != nullptr);
  if (!sums_sparse_lines && (a.rows != nullptr || b.cols != nullptr)) return {a.rows, b.cols};
  const Partitioning* const inner = either(a.cols, b.rows);
  if (is_square_sparse(graph_.operand(product, 0))) return {.rows = inner};
  return {.cols = is_square_sparse(graph_.operand(product, 1)) ? inner : nullptr};
}

bool Ownership::sums_across_ranks(const Node& product) {
  const Distribution a = home_of(product.operands[0]), b = home_of(product.operands[1]);
  return a.cols != nullptr || (b.rows != nullptr && !graph_.operand(product).sparse());
}

NodeId Ownership::turned(NodeId id) {
  return home_of(id).cols != nullptr ? computed_turned(id) : flipped(graph_, id);
}

NodeId Ownership::computed_turned(NodeId id) {
  const Node& node = graph_[id];
  if (!node.sparse() || !home_of(id).any() || node.op() == Op::transpose)
    return flipped(graph_, id);
  if (const auto known = turned_.find(id); known != turned_.end()) return known->second;
  const std::optional<NodeId> beneath =
      with_stack_room(stack_for_running, [&] { return turned_beneath(node); });
  return turned_[id] = beneath ? *beneath : transposed(graph_, id);
}

std::optional<NodeId> Ownership::turned_beneath(const Node& node) {
  if (node.op() == Op::with_values && is_on_diagonal(graph_, node)) return graph_.add(node);
  if (!works_in_place(graph_, node) && node.op() != Op::product) return {};
  Node result = node;
  std::swap(result.shape.rows, result.shape.cols);
  if (node.sparse()) result.pattern = graph_.patterns.transpose(node.pattern);
  for (NodeId& operand : result.operands) operand = turned(operand);
  if (node.op() == Op::product) std::swap(result.operands[0], result.operands[1]);
  return graph_.add(result);
}

std::optional<NodeId> Ownership::sampled_beneath(const Node& sample) {
  Node dense = graph_.operand(sample);
  if (dense.shape.rows != sample.shape.rows || dense.shape.cols != sample.shape.cols) return {};
  if (dense.op() == Op::transpose) {
    const std::optional<NodeId> beneath = turned_beneath(graph_.operand(dense));
    return beneath ? std::optional(at_pattern(graph_, *beneath, sample.pattern, sample.shape))
                   : std::nullopt;
  }
  const auto at_mask = [&](NodeId id) {
    return at_pattern(graph_, id, sample.pattern, dense.shape);
  };
  NodeId masked = 0;
  if (dense.op() == Op::map) {
    masked =
        elementwise(graph_, dense.operation.function, dense.operands, dense.shape, sample.pattern);
  } else if (dense.op() == Op::dense) {
    masked = at_mask(dense.operands[0]);
  } else if (dense.op() == Op::cast || dense.op() == Op::as_written) {
    dense.pattern = sample.pattern;
    masked = rebuilt(graph_, dense, {at_mask(dense.operands[0])});
  } else if (dense.op() == Op::product && !sums_across_ranks(dense) &&
             !graph_.operand(dense, 1).sparse()) {
    dense.pattern = sample.pattern;
    masked = graph_.add(dense);
  } else {
    return {};
  }
  return at_pattern(graph_, masked, sample.pattern, sample.shape);
}

}  // namespace dsl::detail
