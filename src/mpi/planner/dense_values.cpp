// A dense node, as one rank computes it.
#include "graph/build.hpp"
#include "graph/ops/definition.hpp"
#include "graph/ops/iterative_solves.hpp"
#include "mpi/planner/localizer.hpp"

namespace dsl::detail {
namespace {

/// Whether it has the lines that are at home here, and no others of those that are distributed.
bool stays_home(const Window& window, const Window& home) {
  return (home.rows.is_whole() || window.rows == home.rows) &&
         (home.cols.is_whole() || window.cols == home.cols);
}

Combination combination_for(const Node& reduction) {
  if (reduction.op() == Op::norm) return Combination::norm;
  const Monoid monoid = reduction.get<Reduction>().monoid;
  return monoid == Monoid::sum   ? Combination::sum
         : monoid == Monoid::min ? Combination::min
                                 : Combination::max;
}

}  // namespace

LocalId Localizer::dense_at(NodeId id, const Window& window) {
  const Window home = Window::of(owners_.home_of(id));
  if (stays_home(window, home)) {
    if (const std::optional<LocalId> value = computed_in(id, window)) return *value;
  }
  if (window == home) refuse_to_distribute(name_of(graph_[id].operation) + " of these operands");

  // What passes between ranks must have the same width on all, so it is cut only afterwards.
  const auto along_rows = [&](LocalId value) { return moved(value, home.rows, window.rows, id); };
  const auto along_columns = [&](LocalId value) {
    if (home.cols == window.cols) return value;
    return program_.transposed(moved(program_.transposed(value), home.cols, window.cols, id));
  };
  const LocalId value = at(id, home);
  return home.cols.is_whole() ? along_columns(along_rows(value)) : along_rows(along_columns(value));
}

std::optional<LocalId> Localizer::computed_in(NodeId id, const Window& window) {
  const Node& node = graph_[id];
  const bool is_home = window == Window::of(owners_.home_of(id));
  if (node.op() == Op::input) return is_home ? std::optional(input_in(node, window)) : std::nullopt;
  if (is_leaf(node.op()) && node.op() != Op::constant) {
    if (!is_home) return {};
    return node.op() == Op::count
               ? program_.constant(node.dtype, element_bound(node.get<attr::Count>().of), {})
               : program_.leaf(global_.arguments[node.get<attr::Slot>().index]);
  }
  if (node.op() == Op::transpose) return program_.transposed(at(node.operands[0], window.turned()));
  if (node.op() == Op::product) return product_in(node, window);
  if (node.op() == Op::iterate && owners_.home_of(id).any())
    return is_home ? std::optional(solution_of(id)) : std::nullopt;
  if (node.op() == Op::diagonal && owners_.home_of(id).any()) {
    const Extents& square = graph_.operand(node).shape;
    const NodeId masked = at_pattern(graph_, node.operands[0],
                                     graph_.patterns.identity(square.rows, square.cols), square);
    return at(view_of(graph_, {Op::values}, masked, node.shape), window);
  }
  if (const std::optional<Axis> axis = reduced_axis(node)) return reduction_in(node, *axis, window);
  return line_by_line(node, window);
}

std::optional<LocalId> Localizer::line_by_line(const Node& node, const Window& window) {
  const KeptLines kept = lines_kept_by(graph_, node);
  if ((!kept.rows && !window.rows.is_whole()) || (!kept.cols && !window.cols.is_whole())) return {};
  const bool is_extended = window.rows.is_extended() || window.cols.is_extended();
  const bool has_own_rows = !window.rows.is_whole(), has_own_columns = !window.cols.is_whole();
  const bool reads_sparse = node.op() != Op::gather && node.op() != Op::scatter &&
                            !node.operands.empty() && graph_.operand(node).sparse();
  if (is_extended && (is_generator(node.op()) || reads_sparse)) return {};
  if (reads_sparse && has_own_rows && has_own_columns) return {};

  // Only `dense` minds how the columns are numbered.
  if (reads_sparse && has_own_rows && node.op() != Op::dense)
    return applied(node, window, {sparse_rows(node.operands[0], *window.rows.owned).value});
  std::vector<LocalId> operands;
  for (const NodeId operand : node.operands) {
    const bool is_list = !reads_sparse && graph_[operand].sparse();
    const bool is_key = graph_[operand].op() == Op::random_key;
    operands.push_back(at(operand, is_list || is_key ? Window() : within(node, operand, window)));
  }
  return applied(node, window, std::move(operands));
}

std::optional<LocalId> Localizer::reduction_in(const Node& node, Axis axis, const Window& window) {
  const NodeId operand = node.operands[0];
  const Distribution home = owners_.home_of(operand);
  const bool is_sparse = graph_[operand].sparse();
  if (is_sparse && axis == Axis::column && (home.any() || window != Window())) {
    const NodeId row_sums = reduced(graph_, reductions::row_sum, owners_.turned(operand));
    return program_.transposed(at(row_sums, window.turned()));
  }
  const bool spans_ranks = (home.rows != nullptr && (axis == Axis::all || axis == Axis::column)) ||
                           (home.cols != nullptr && (axis == Axis::all || axis == Axis::row));
  if (!spans_ranks) return line_by_line(node, window);
  if (!window.cols.is_whole() || window.rows.is_extended()) return {};

  if (is_sparse && axis == Axis::row) {
    if (!node.is(reductions::row_sum)) return {};
    return summed_by_column(node, operand, window.rows);
  }
  if (!window.rows.is_whole()) return {};
  const LocalId terms =
      !is_sparse ? at(operand, Window::of(home))
                 : terms_of_total(node, home.rows != nullptr
                                            ? sparse_rows(operand, *home.rows)
                                            : sparse_rows(owners_.turned(operand), *home.cols));
  return combined(applied(node, {}, {terms}), combination_for(node));
}

/// Work that starts before the ghosts have come is stored. With the total of each row taken first,
/// that is a column in place of all the entries.
LocalId Localizer::terms_of_total(const Node& total, const SparseRows& rows) {
  if (!rows.cols.is_extended() || program_[rows.value].leaf) return rows.value;
  const Halo& halo = halos_[rows.cols.halo].extended->halo;
  if (!halo.has_neighbours() || !has_thin_boundary(halo)) return rows.value;
  Operation by_rows = total.operation;
  auto* const reduction = std::get_if<Reduction>(&by_rows.attributes);
  (reduction != nullptr ? reduction->axis : std::get<Axis>(by_rows.attributes)) = Axis::row;
  const auto [batch, count, cols] = program_.shape_of(rows.value);
  return program_.core(by_rows, total.dtype, {batch, count, 1}, {rows.value});
}

std::optional<LocalId> Localizer::product_in(const Node& node, const Window& window, LocalId mask) {
  const NodeId a = node.operands[0], b = node.operands[1];
  const Distribution left = owners_.home_of(a), right = owners_.home_of(b);
  const bool is_replicated = !left.any() && !right.any() && window == Window();
  if (graph_[b].sparse() && !is_replicated) {
    if (graph_[a].sparse() || node.sparse()) return {};
    const NodeId turned = product(graph_, owners_.turned(b), owners_.turned(a));
    return program_.transposed(at(in_order(graph_, graph_[turned], node.order()), window.turned()));
  }

  if (graph_[a].sparse() && window.rows.is_extended()) return {};
  if (graph_[a].sparse() && left.cols != nullptr) {
    if (!window.cols.is_whole()) return {};
    return summed_by_column(node, a, window.rows, at(b, {{left.cols}, {}}));
  }
  if (graph_[a].sparse() && !window.rows.is_whole()) {
    const IndexSet inner = columns_for(graph_[a].pattern, *window.rows.owned, right.rows);
    return applied(node, window, {at(a, {window.rows, inner}), at(b, {inner, window.cols})}, mask);
  }

  const bool has_distributed_result = left.rows != nullptr || owners_.lines_of(b).cols != nullptr;
  const IndexSet inner{has_distributed_result ? nullptr
                       : left.cols != nullptr ? left.cols
                                              : right.rows};
  if (!inner.is_whole() && window != Window()) return {};
  const LocalId value =
      applied(node, window, {at(a, {window.rows, inner}), at(b, {inner, window.cols})}, mask);
  return inner.is_whole() ? value : combined(value, Combination::sum);
}

LocalId Localizer::solution_of(NodeId id) {
  const Node& node = graph_[id];
  const Window own_rows = Window::of(owners_.home_of(id));
  JointSolve solve{node.get<attr::Iteration>(), {}, {}};
  for (std::size_t place = 0; place < node.operands.size(); ++place) {
    const NodeId operand = node.operands[place];
    const bool is_like_solution = place < IterationOperands::first_part &&
                                  place != IterationOperands::solver &&
                                  graph_[operand].shape.rows == node.shape.rows;
    solve.operands.push_back(operand_of_solve(
        operand, is_like_solution ? own_rows : Window::of(owners_.home_of(operand))));
  }
  solve.solution = {none,
                    nullptr,
                    {node.dtype, matrix_kind(false, node.shape.batch != 1), node.shape},
                    shard_of(node, own_rows)};
  return program_.transferred({std::move(solve), none, {}}, node.dtype, shape_in(node, own_rows));
}

JointSolve::Operand Localizer::operand_of_solve(NodeId id, Window window) {
  const Node& node = graph_[id];
  if (!window.cols.is_whole()) {
    JointSolve::Operand operand = operand_of_solve(owners_.turned(id), window.turned());
    operand.is_transposed = true;
    return operand;
  }
  if (node.op() == Op::number || node.op() == Op::solver)
    return {at(id, {}), global_.arguments[node.get<attr::Slot>().index]};
  if (node.sparse() && !window.rows.is_whole())
    window.cols = sparse_rows(id, *window.rows.owned).cols;
  if (node.op() == Op::input) {
    const TermPtr& tensor = global_.inputs[node.get<attr::Slot>().index];
    if (tensor->type.dtype == node.dtype) return {at(id, window), tensor};
  }
  LocalId value = at(id, window);
  if (node.sparse() && !program_[value].pattern) {
    const LocalId mask = program_.pattern(pattern_in(node.pattern, window));
    value = program_.core({Op::realign}, node.dtype, node.shape, {value}, mask);
  }
  const Kind kind = node.scalar() && window == Window()
                        ? Kind::scalar
                        : matrix_kind(node.sparse(), node.shape.batch != 1);
  return {value, nullptr, {node.dtype, kind, node.shape}, shard_of(node, window)};
}

}  // namespace dsl::detail
