// A sparse node, as one rank computes it. Its entries are in the same order however its columns are
// numbered, so to change the numbering moves no value.
#include "graph/build.hpp"
#include "graph/ops/definition.hpp"
#include "mpi/planner/localizer.hpp"
#include "runtime/patterns/pattern_algebra.hpp"
#include "support/stack_room.hpp"

namespace dsl::detail {
namespace {

/// It costs nothing to have with any numbering of its columns.
bool has_any_columns(const Node& node) {
  return node.op() == Op::input || node.op() == Op::constant;
}

}  // namespace

LocalId Localizer::sparse_at(NodeId id, const Window& window) {
  const Node& node = graph_[id];
  const Distribution home = owners_.home_of(id);
  const bool wants_own_columns = window.rows.is_whole() && !window.cols.is_whole();
  const bool is_computed_by_rows = !window.rows.is_whole() && window.cols != IndexSet{home.cols} &&
                                   patterns_.holder_of(node.pattern).cols == nullptr;
  if ((home.cols != nullptr && !is_computed_by_rows) || wants_own_columns) {
    const NodeId turned = owners_.turned(id);
    if (graph_[turned].op() == Op::transpose && home.any())
      refuse_to_distribute(name_of(node.operation) + " of the transpose of a sparse matrix");
    if (!home.any()) {
      const Partitioning& own = *window.cols.owned;
      return program_.written(
          {WrittenOp::block, attr::Block{0, own.begin(), node.shape.rows, own.count()}},
          shape_in(node, window), {at(id, {})});
    }
    return program_.transposed(at(turned, window.turned()));
  }
  if (window.rows.is_whole()) return whole_sparse(id);

  if (node.op() == Op::constant) return applied(node, window, {});
  if (node.op() == Op::input && home.any()) return input_in(node, window);
  const SparseRows rows = sparse_rows(id, *window.rows.owned);
  if (rows.cols == window.cols) return rows.value;
  return program_.core({Op::with_values}, node.dtype, shape_in(node, window), {rows.value},
                       mask_in(node.pattern, window));
}

LocalId Localizer::whole_sparse(NodeId id) {
  const Node& node = graph_[id];
  const auto with_values = [&](LocalId column) {
    return program_.core({Op::with_values}, node.dtype, node.shape, {column},
                         mask_in(node.pattern, {}));
  };
  if (const Partitioning* rows = owners_.home_of(id).rows) {
    const Pattern& all = *patterns_.whole(node.pattern);
    const Index first = all.begin(rows->begin());
    const LocalId own =
        program_.values_of(sparse_rows(id, *rows).value, all.begin(rows->end()) - first);
    return with_values(gathered(own, first, all.entries()));
  }
  if (node.op() == Op::input) return input_in(node, {});
  const auto is_distributed = [&](NodeId operand) { return owners_.home_of(operand).any(); };
  if (node.op() == Op::product && std::ranges::any_of(node.operands, is_distributed)) {
    const NodeId dense = product(graph_, node.operands[0], node.operands[1]);
    if (graph_[dense].sparse()) refuse_to_distribute("a product of two sparse matrices");
    return applied({{Op::sample}, node.dtype, node.shape, node.pattern}, {}, {at(dense, {})});
  }
  std::vector<LocalId> operands;
  for (const NodeId operand : node.operands) operands.push_back(at(operand, {}));
  return applied(node, {}, std::move(operands));
}

Localizer::SparseRows Localizer::sparse_rows(NodeId id, const Partitioning& rows) {
  if (const auto known = sparse_rows_.find({id, &rows}); known != sparse_rows_.end())
    return known->second;
  const Node& node = graph_[id];
  const Distribution home = owners_.home_of(id);
  std::optional<SparseRows> result =
      with_stack_room(stack_for_running, [&] { return computed_rows(id, rows); });
  if (!result) {
    if (home.any()) refuse_to_distribute(name_of(node.operation) + " of these sparse operands");
    const Window window{{&rows}, columns_for(node.pattern, rows)};
    result = rows_with({{Op::with_values}, node.dtype, node.shape, node.pattern}, window,
                       {program_.rows_of(at(id, {}), rows.begin(), rows.count())});
  }
  return sparse_rows_[{id, &rows}] = *result;
}

Localizer::SparseRows Localizer::rows_with(const Node& node, const Window& window,
                                           std::vector<LocalId> operands) {
  return {applied(node, window, std::move(operands)), window.cols};
}

std::optional<Localizer::SparseRows> Localizer::computed_rows(NodeId id, const Partitioning& rows) {
  const Node& node = graph_[id];
  const bool is_distributed = owners_.home_of(id).any();
  const IndexSet own{&rows};
  if (node.op() == Op::constant || (node.op() == Op::input && is_distributed)) {
    const IndexSet cols = columns_for(node.pattern, rows);
    return SparseRows{at(id, {own, cols}), cols};
  }
  if (node.op() == Op::transpose && is_distributed) {
    const NodeId turned = owners_.computed_turned(node.operands[0]);
    return turned != id ? std::optional(sparse_rows(turned, rows)) : std::nullopt;
  }
  if (node.op() == Op::sample || node.op() == Op::product) return sampled_rows(node, rows);
  if (!lines_kept_by(graph_, node).rows) return {};
  const bool takes_diagonal =
      is_repatterning(graph_, node) && graph_.patterns[node.pattern].op == PatternOp::identity;
  if (takes_diagonal && node.shape.rows == node.shape.cols &&
      owners_.home_of(node.operands[0]).cols != nullptr)
    return sparse_rows(owners_.computed_turned(id), rows);
  if (is_on_diagonal(graph_, node))
    return rows_with(node, {own, columns_for(node.pattern, rows)},
                     {at(node.operands[0], {own, {}})});
  if (is_generator(node.op())) {
    return rows_with(
        node, {own, {}},
        node.operands.empty() ? std::vector<LocalId>() : std::vector{at(node.operands[0], {})});
  }
  return entrywise_rows(node, rows);
}

/// Each entry comes from the entries of its row, in the operands.
Localizer::SparseRows Localizer::entrywise_rows(const Node& node, const Partitioning& rows) {
  const auto has_other_pattern = [&](NodeId id) {
    return graph_[id].sparse() && graph_[id].pattern != node.pattern;
  };
  Window window{{&rows}, columns_for(node.pattern, rows)};
  if (std::ranges::any_of(node.operands, has_other_pattern)) {
    // Their entries are matched by column, in a numbering that has the columns of both.
    const PatternId from = graph_.operand(node).pattern;
    const bool is_selection =
        is_repatterning(graph_, node) && (graph_.patterns.is_subset(node.pattern, from) ||
                                          graph_.patterns[node.pattern].op == PatternOp::identity);
    const bool is_widening =
        is_repatterning(graph_, node) && graph_.patterns.is_subset(from, node.pattern);
    if (!is_widening) window.cols = is_selection ? columns_for(from, rows) : IndexSet();
  } else {
    for (const NodeId id : node.operands) {
      if (!graph_[id].sparse() || has_any_columns(graph_[id])) continue;
      if (const IndexSet cols = sparse_rows(id, rows).cols; cols.is_extended()) window.cols = cols;
    }
  }
  std::vector<LocalId> operands;
  for (const NodeId id : node.operands)
    operands.push_back(at(id, graph_[id].sparse() ? window : within(node, id, {window.rows, {}})));
  return rows_with(node, window, std::move(operands));
}

/// Each entry comes from dense operands, whose columns may be on other ranks.
std::optional<Localizer::SparseRows> Localizer::sampled_rows(const Node& node,
                                                             const Partitioning& rows) {
  const NodeId last = node.operands.back();
  const Distribution home = owners_.lines_of(last);
  const Partitioning* const columns =
      graph_[last].shape.cols == node.shape.cols ? home.cols : nullptr;
  Window window{{&rows}, columns_for(node.pattern, rows, columns)};
  if (node.op() == Op::product) {
    if (graph_[last].sparse() && graph_.operand(node).sparse()) return {};
    if (graph_[last].sparse() || owners_.sums_across_ranks(node)) {
      const NodeId dense = product(graph_, node.operands[0], last);
      return sparse_rows(at_pattern(graph_, dense, node.pattern, node.shape), rows);
    }
    const std::optional<LocalId> value = product_in(node, window, mask_in(node.pattern, window));
    return value ? std::optional(SparseRows{*value, window.cols}) : std::nullopt;
  }

  const Extents& shape = graph_[last].shape;
  const bool is_broadcast = shape.rows != node.shape.rows || shape.cols != node.shape.cols;
  if (window.cols.is_extended() && !is_broadcast) {
    if (const std::optional<NodeId> beneath = owners_.sampled_beneath(node))
      return sparse_rows(*beneath, rows);
    if (columns == nullptr || home.rows != nullptr) window.cols = {};
  }
  return rows_with(node, window, {at(last, within(node, last, window))});
}

IndexSet Localizer::columns_for(PatternId id, const Partitioning& rows,
                                const Partitioning* operand) {
  const RowPatternPtr pattern = patterns_.own_rows(id, rows);
  if (operand == nullptr && !pattern->is_square()) return {};
  const Partitioning* const columns = operand != nullptr ? operand : &rows;
  const auto [found, is_new] = halo_places_.try_emplace({id, &rows, columns}, std::ssize(halos_));
  if (is_new) {
    halos_.push_back({pattern, &pattern->extended_for(*columns),
                      graph_.patterns[id].op == PatternOp::identity && columns == &rows});
  }
  return {columns, found->second};
}

PatternPtr Localizer::pattern_in(PatternId id, const Window& window) {
  if (window.rows.is_whole()) return pattern_on(global_.device, patterns_.whole(id));
  const RowPatternPtr pattern = patterns_.own_rows(id, *window.rows.owned);
  if (window.cols.is_whole()) return pattern_on(global_.device, pattern->with_global_columns());
  if (window.rows.is_extended() || !window.cols.is_extended())
    refuse_to_distribute("the entries of a sparse matrix by both its rows and its columns");
  const HaloUse& use = halos_[window.cols.halo];
  return pattern_on(global_.device, use.pattern == pattern
                                        ? use.extended->pattern
                                        : pattern->renumbered_as(*use.pattern, use.extended->halo));
}

LocalId Localizer::mask_in(PatternId id, const Window& window) {
  if (const auto known = masks_.find({id, window}); known != masks_.end()) return known->second;
  const PatternFormula formula = graph_.patterns[id];
  // The local planner can often do without a transpose, if it knows it for one.
  const LocalId mask =
      window == Window() && formula.op == PatternOp::transpose
          ? program_.transposed(mask_in(formula.a, {}))
          : program_.pattern(pattern_in(id, window),
                             window == Window() && graph_.patterns.stats(id).is_list);
  return masks_[{id, window}] = mask;
}

}  // namespace dsl::detail
