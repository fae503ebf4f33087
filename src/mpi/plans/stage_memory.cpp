#include "mpi/plans/stage_memory.hpp"

#include <numeric>
#include <set>
#include <unordered_map>

#include "api/indices.hpp"
#include "api/tensors/tensors.hpp"
#include "graph/sizes/layouts.hpp"
#include "graph/sizes/shapes.hpp"
#include "runtime/patterns/pattern_algebra.hpp"

namespace dsl::detail {
namespace {

Shape stored_shape_of(const StageBuffer& buffer) {
  return buffer.pattern ? Shape{buffer.type.shape.batch, buffer.pattern->entries(), 1}
                        : buffer.type.shape;
}

Index bytes_of_buffer(const StageBuffer& buffer) {
  return saturating_product(element_count(stored_shape_of(buffer)), size_of(buffer.type.dtype));
}

TermPtr tensor_in(const std::shared_ptr<void>& block, const StageBuffer& buffer, Device device) {
  const Shape shape = stored_shape_of(buffer);
  const Layout layout = buffer.is_sent_by_rows ? Layout{0, shape.cols, shape.batch * shape.cols, 1}
                                               : row_major(shape);
  return make_tensor(buffer.type, {block, static_cast<std::byte*>(block.get()), layout,
                                   buffer.pattern ? owning(buffer.pattern) : nullptr, device});
}

/// The list is of a dense target's rows, or of a sparse one's entries.
Output put_in_places(const TermPtr& target, const TermPtr& value, const PatternPtr& places) {
  const TermPtr list = pattern_term(WrittenOp::indices, compute_type(target->type.dtype), places);
  if (!is_sparse(target->type.kind)) return {value, target, list};
  const auto values = [](Index count) {
    return WrittenOperation{WrittenOp::values, attr::Entries{count}};
  };
  const TermPtr column = apply(values(places->rows()), {value});
  return {column, part_of(*target, values(places->cols()), column->type.kind), list};
}

}  // namespace

StageMemory::StageMemory(const RankPlan& plan, ScratchMemory& scratch, ArenaLender& results)
    : plan_(plan), buffers_(plan.stages.buffers.size()) {
  const Device device = plan.global->device;
  for (const LocalOutput& output : plan.program.outputs) {
    const StageBuffer result{plan.program[output.value].type, plan.program[output.value].pattern};
    if (!output.target) result_bytes_ += bytes_of_buffer(result);
    outputs_.push_back(output.target
                           ? output.target
                           : tensor_in(results.lend(bytes_of_buffer(result)), result, device));
  }
  // The largest first, so that the others can take turns in their blocks.
  const std::vector<StageBuffer>& buffers = plan.stages.buffers;
  std::vector<std::size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](std::size_t id) { return bytes_of_buffer(buffers[id]); });
  for (const std::size_t id : order) {
    const StageBuffer& buffer = buffers[id];
    buffers_[id] = buffer.output != none
                       ? outputs_[buffer.output]
                       : tensor_in(scratch.keep(bytes_of_buffer(buffer), buffer.first_stage,
                                                buffer.last_stage),
                                   buffer, device);
  }
}

TermPtr StageMemory::tensor_of(const BufferRows& place) const {
  const TermPtr& whole = buffers_[place.buffer];
  const auto& [dtype, kind, shape] = whole->type;
  if (place.count == shape.rows) return whole;
  return part_of(*whole, {WrittenOp::block, attr::Block{place.first, 0, place.count, shape.cols}},
                 kind);
}

std::vector<Output> StageMemory::assignments_of(int stage) const {
  const RankProgram& program = plan_.program;
  const Stages& stages = plan_.stages;
  std::vector<StageWrite> writes = stages.writes[stage];
  std::erase_if(writes,
                [&](const StageWrite& write) { return program.shape_of(write.value).empty(); });

  std::set<LocalId> needed;
  std::vector<LocalId> pending(writes.size());
  std::ranges::transform(writes, pending.begin(), &StageWrite::value);
  while (!pending.empty()) {
    const LocalId id = pending.back();
    pending.pop_back();
    if (needed.insert(id).second && !stages.stored_for(id, stage))
      pending.insert(pending.end(), program[id].operands.begin(), program[id].operands.end());
  }

  std::unordered_map<LocalId, TermPtr> terms;
  for (const LocalId id : needed) {
    const LocalValue& value = program[id];
    const std::optional<BufferRows> place = stages.stored_for(id, stage);
    TermPtr& term = terms[id] = place ? tensor_of(*place) : value.leaf;
    if (term) continue;
    std::vector<TermPtr> operands;
    operands.reserve(value.operands.size());
    for (const LocalId operand : value.operands) operands.push_back(terms.at(operand));
    term = make_term(value.operation, value.type, std::move(operands));
  }

  std::vector<Output> assignments;
  for (const StageWrite& write : writes) {
    const bool is_output = write.output != none;
    TermPtr target = is_output ? outputs_[write.output] : tensor_of(write.to),
            value = terms.at(write.value);
    if (const DType dtype = target->type.dtype; dtype != value->type.dtype)
      value = apply({WrittenOp::cast, dtype}, {value});
    assignments.push_back(write.places
                              ? put_in_places(target, value, write.places)
                              : Output{std::move(value), std::move(target),
                                       is_output ? program.outputs[write.output].rows : nullptr});
  }
  return assignments;
}

TermPtr whole_tensor(const Term& share, const Type& type, std::shared_ptr<const Shard> shard) {
  Array array = share.array;
  array.origin = {};
  if (shard) array.pattern = nullptr;
  array.shard = std::move(shard);
  return make_tensor(type, std::move(array));
}

}  // namespace dsl::detail
