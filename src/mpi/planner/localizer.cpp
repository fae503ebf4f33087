// The ends of a rank's program: its inputs and its outputs.
#include "mpi/planner/localizer.hpp"

#include <fmt/format.h>

#include "api/tensors/tensors.hpp"
#include "dsl/errors.hpp"
#include "graph/ops/definition.hpp"
#include "graph/sizes/layouts.hpp"
#include "runtime/patterns/pattern_algebra.hpp"
#include "support/stack_room.hpp"

namespace dsl::detail {
namespace {

void check_can_be_formed(const Term& value, const Distribution& wanted) {
  const std::string_view name = name_or(value, "the result");
  if (wanted.rows != nullptr && wanted.cols != nullptr) {
    throw Error(
        fmt::format("{} is dense, and both its rows and its columns are distributed, so each rank "
                    "would need all "
                    "of an operand. Mask it, or replicate that operand with all_gather()",
                    name));
  }
  if (wanted.cols != nullptr && is_sparse(value.type.kind)) {
    throw Error(fmt::format(
        "{} is the transpose of a distributed sparse matrix, which is not formed. Use it in a "
        "product, as in A.t() * X",
        name));
  }
}

void check_same_pattern(const Term& target, const RowPattern& value) {
  const RowPattern& own = *target.array.shard->pattern;
  if (&own == &value || known_equal(*own.with_global_columns(), *value.with_global_columns()))
    return;
  throw IndexError(fmt::format(
      "assign: this rank's rows of {} have {} entries and the value's have {}, not at the same "
      "positions; a sparse target must already have the value's pattern",
      name_or(target, "the target"), own.stored().entries(), value.stored().entries()));
}

bool can_fail(const Node& node) {
  if (node.op() == Op::checked) return node.get<attr::Slot>().index == none;
  return definition_of(node.op()).makes_solver || node.op() == Op::iterate ||
         node.op() == Op::sparse_solve || node.op() == Op::sparse_substitute;
}

}  // namespace

Localizer::Localizer(GlobalProgram& global, PatternShares& patterns)
    : global_(global),
      graph_(global.graph()),
      patterns_(patterns),
      owners_(global, patterns),
      program_(global.device) {}

RankProgram Localizer::run() {
  program_.may_fail = std::ranges::any_of(graph_.reachable(global_.results()),
                                          [&](NodeId id) { return can_fail(graph_[id]); });
  for (std::size_t index = 0; index < global_.outputs.size(); ++index)
    program_.outputs.push_back(output_for(global_.outputs[index], global_.results()[index]));
  return std::move(program_);
}

LocalId Localizer::at(NodeId id, const Window& window) {
  if (const auto known = values_.find({id, window}); known != values_.end()) return known->second;
  const LocalId value = with_stack_room(stack_for_running, [&] {
    return graph_[id].sparse() ? sparse_at(id, window) : dense_at(id, window);
  });
  return values_[{id, window}] = value;
}

LocalOutput Localizer::output_for(const Output& output, NodeId id) {
  const Node& node = graph_[id];
  const Distribution wanted =
      global_.interned((output.target ? output.target : output.value)->distribution);
  check_can_be_formed(*output.value, wanted);
  Window window = Window::of(wanted);
  if (node.sparse() && wanted.any()) window.cols = sparse_rows(id, *wanted.rows).cols;

  // The gradient of a distributed operand is gathered only for a tensor that is itself replicated.
  const bool gathered_before = gathers_operands_;
  LocalOutput local{at(id, window), output.target, output.rows};
  if (output.value->operation.op == WrittenOp::grad && !wanted.any())
    gathers_operands_ = gathered_before;

  const Shape shape = shape_in(node, window);
  if (node.sparse() && !program_[local.value].pattern) {
    const LocalId mask = program_.pattern(pattern_in(node.pattern, window));
    local.value = program_.core({Op::realign}, node.dtype, shape, {local.value}, mask);
  }
  if (const DType stored = output.value->type.dtype; stored != program_[local.value].type.dtype)
    local.value = program_.written({WrittenOp::cast, stored}, shape, {local.value});
  if (!wanted.any()) {
    local.is_computed_alike = !program_[local.value].operands.empty();
    if (local.is_computed_alike) local.value = program_.again(local.value);
    return local;
  }
  if (!output.target) {
    local.shard = shard_of(node, window);
    return local;
  }
  if (node.sparse())
    check_same_pattern(*output.target, *patterns_.own_rows(node.pattern, *wanted.rows));
  local.target =
      share_of(*output.target, node.sparse() ? pattern_in(node.pattern, window) : nullptr);
  return local;
}

std::shared_ptr<const Shard> Localizer::shard_of(const Node& node, const Window& window) {
  if (window.rows.is_whole())
    return window.cols.is_whole() ? nullptr : dense_shard(*window.cols.owned, true);
  if (!node.sparse()) return dense_shard(*window.rows.owned);
  return sparse_shard(
      program_.counted_patterns.emplace_back(patterns_.own_rows(node.pattern, *window.rows.owned)));
}

LocalId Localizer::input_in(const Node& node, const Window& window) {
  const TermPtr& tensor = global_.inputs[node.get<attr::Slot>().index];
  if (!tensor->array.shard) return program_.leaf(tensor);
  return program_.leaf(
      share_of(*tensor, node.sparse() ? pattern_in(node.pattern, window) : nullptr));
}

LocalId Localizer::applied(const Node& node, const Window& window, std::vector<LocalId> operands,
                           LocalId mask) {
  Operation operation = node.operation;
  if (auto* positions = std::get_if<Strides>(&operation.attributes)) {
    const auto first = [](const IndexSet& set) { return set.is_whole() ? 0 : set.owned->begin(); };
    positions->offset = generator_position(*positions, 0, first(window.rows), first(window.cols));
  }
  if (node.op() == Op::checked) {
    if (const Index info = std::exchange(std::get<attr::Slot>(operation.attributes).index, none);
        info != none)
      operands.push_back(program_.leaf(global_.arguments[info]));
  }
  if (node.sparse() && mask == none) mask = mask_in(node.pattern, window);
  const LocalId value =
      program_.core(operation, node.dtype, shape_in(node, window), std::move(operands), mask);
  if ((node.op() == Op::checked || node.op() == Op::iterate) && global_.lacks_rows_here())
    program_.reporting.push_back(value);
  return value;
}

Window Localizer::within(const Node& node, NodeId operand, Window window) const {
  const Extents& shape = graph_[operand].shape;
  if (shape.rows != node.shape.rows) window.rows = {};
  if (shape.cols != node.shape.cols) window.cols = {};
  return window;
}

Shape Localizer::shape_in(const Node& node, const Window& window) const {
  const auto extent = [&](const IndexSet& set, Index whole) {
    if (set.is_extended()) return halos_[set.halo].extended->halo.width();
    return set.is_whole() ? whole : set.owned->count();
  };
  return {node.shape.batch, extent(window.rows, node.shape.rows),
          extent(window.cols, node.shape.cols)};
}

}  // namespace dsl::detail
