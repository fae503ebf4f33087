#include "runtime/plans/bound_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "codegen/prelude/math.hpp"
#include "dsl/errors.hpp"
#include "graph/shapes.hpp"
#include "graph/views.hpp"
#include "runtime/patterns/pattern_algebra.hpp"
#include "support/sanitizers.hpp"

namespace dsl::detail {
namespace {

template <class Work>
void naming_failures(std::size_t index, const StepPlan& step, Work work) {
  try {
    work();
  } catch (const DeviceError& error) {
    throw DeviceError(fmt::format("step {} ({}): {}", index + 1, step.name, error.what()));
  }
}

/// For each pattern: the bytes for each entry of the largest new buffer on it.
std::vector<Index> value_bytes_of(const Schedule& schedule) {
  std::vector<Index> bytes(schedule.program.graph.patterns.size());
  for (const Buffer& buffer : schedule.buffers) {
    const bool is_new =
        buffer.role == Buffer::Role::temporary ||
        (buffer.role == Buffer::Role::output && !schedule.program.targets[buffer.slot]);
    if (!is_new || buffer.pattern == no_pattern) continue;
    bytes[buffer.pattern] = std::max(bytes[buffer.pattern],
                                     saturating_product(buffer.shape.batch, size_of(buffer.dtype)));
  }
  return bytes;
}

}  // namespace

BoundPlan::BoundPlan(std::shared_ptr<const Executable> executable, const Bindings& bindings,
                     const MemoryLimit& limit)
    : executable_(std::move(executable)),
      backend_(backend_for(bindings.device)),
      waits_after_each_step_(backend_.waits_after_each_step()),
      results_(bindings.targets.size()),
      cells_(schedule().buffers.size()),
      failures_(schedule(), bindings.device,
                {bindings.arguments.data(), bindings.arguments.size()}) {
  build_structure(bindings, limit);
  check_sparse_targets(bindings);

  const MemoryNeeds needs = memory_needs(schedule(), sizes_);
  const Index planned_bytes = saturating_sum(needs.arena, needs.results);
  limit.on(backend_).check(planned_bytes, [&] {
    const StepPlan& step = *needs.hungriest;
    const Operand& result = step.operands[step.written.front()];
    const std::string entries =
        result.pattern == no_pattern
            ? ""
            : fmt::format(" with {} entries", sizes_[result.pattern].entries);
    return fmt::format("the plan, whose largest step is '{}' ({}{}),", step.name,
                       shape_text(result.shape), entries);
  });
  ShortList<std::byte*> slots = allocate_arena(needs);
  ShortList<std::byte*> memory;
  for (std::size_t buffer = 0; buffer < cells_.size(); ++buffer) {
    memory.push_back(memory_of(buffer, bindings, {slots.data(), slots.size()}));
  }
  for (const Term* argument : bindings.arguments) {
    RandomStream* stream = argument->argument.stream.get();
    if (stream != nullptr && std::ranges::count(dropout_runs_, stream, &DropoutRun::stream) == 0) {
      dropout_runs_.push_back({stream, 0});
    }
  }

  const std::vector<StepPlan>& steps = schedule().steps;
  std::size_t operand_count = 0;
  for (const StepPlan& step : steps) operand_count += step.operands.size();
  operands_.reserve(operand_count);  // steps point into it
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const StepPlan& step = steps[index];
    for (const Operand& operand : step.operands) {
      operands_.push_back(bound(operand, {memory.data(), memory.size()}));
    }
    const PatternId domain = step.sweep.domain.pattern;
    naming_failures(index, step, [&] {
      steps_.push_back(backend_.bind(
          {step, std::span(operands_).last(step.operands.size()), executable_->kernels[index].get(),
           domain == no_pattern ? nullptr : patterns_[domain].get(), slots.back()}));
    });
    workspace_bytes_ += steps_.back()->workspace_bytes();
    if (!limit.is_chosen()) continue;
    limit.check(planned_bytes + workspace_bytes_,
                [&] { return fmt::format("the plan, with the workspace of '{}',", step.name); });
  }
}

void BoundPlan::run(std::vector<double>* seconds) {
  using Clock = std::chrono::steady_clock;
  const bool waits = seconds != nullptr || waits_after_each_step_;
  if (waits) backend_.wait();
  advance_streams();
  failures_.start_run();
  for (std::size_t index = 0; index < steps_.size(); ++index) {
    const Clock::time_point start = seconds != nullptr ? Clock::now() : Clock::time_point{};
    naming_failures(index, schedule().steps[index], [&] {
      steps_[index]->run();
      if (waits) backend_.wait();
      failures_.check_after(index);
    });
    if (seconds != nullptr) {
      seconds->push_back(std::chrono::duration<double>(Clock::now() - start).count());
    }
  }
}

void BoundPlan::build_structure(const Bindings& bindings, const MemoryLimit& limit) {
  const PatternTable& table = schedule().program.graph.patterns;
  if (table.size() == 0) return;
  patterns_ = build_patterns(table, schedule().used_patterns,
                             {bindings.patterns.data(), bindings.patterns.size()}, limit, &backend_,
                             value_bytes_of(schedule()));
  sizes_.reserve(patterns_.size());
  for (const PatternPtr& pattern : patterns_) {
    sizes_.push_back(pattern ? pattern->size() : PatternSize{});
  }
  for (const IndexMapFormula& formula : schedule().index_maps) {
    index_maps_.push_back(
        build_index_map(formula, *patterns_[formula.from], *patterns_[formula.to], limit));
  }
}

void BoundPlan::check_sparse_targets(const Bindings& bindings) const {
  const Program& program = schedule().program;
  for (std::size_t output = 0; output < bindings.targets.size(); ++output) {
    const Term* target = bindings.targets[output];
    if (target == nullptr || !target->array.pattern) continue;
    const Pattern &has = *target->array.pattern,
                  &gets = *patterns_[program.graph[program.outputs[output]].pattern];
    if (!known_equal(has, gets)) {
      throw IndexError(fmt::format(
          "assign: {} has {} entries and the value has {}, not at the same positions; a sparse "
          "target must already have the value's pattern",
          target->name.empty() ? "the target" : target->name, has.entries(), gets.entries()));
    }
  }
}

ShortList<std::byte*> BoundPlan::allocate_arena(const MemoryNeeds& needs) {
  ShortList<std::byte*> slots;
  std::byte* next = nullptr;
  for (const Index bytes : needs.slots) {
    if (allocations_are_exact || (next == nullptr && needs.arena > 0)) {
      arena_.push_back(
          backend_.allocate(allocations_are_exact ? bytes : needs.arena, Contents::any));
      next = static_cast<std::byte*>(arena_.back().get());
    }
    slots.push_back(next);
    next += bytes;
  }
  return slots;
}

std::byte* BoundPlan::memory_of(std::size_t index, const Bindings& bindings,
                                std::span<std::byte*> slots) {
  const Buffer& buffer = schedule().buffers[index];
  Cell& cell = cells_[index];
  const auto hold_number = [&](double value) {
    with_compute_type(buffer.dtype, [&]<class T>(T) { new (&cell) T(static_cast<T>(value)); });
  };
  switch (buffer.role) {
    case Buffer::Role::input: return bindings.inputs[buffer.slot]->array.data;
    case Buffer::Role::temporary: return buffer.slot == none ? nullptr : slots[buffer.slot];
    case Buffer::Role::codes: return failures_.allocate(static_cast<int>(index));
    case Buffer::Role::output: {
      const Term* target = bindings.targets[buffer.slot];
      return target != nullptr ? target->array.data : new_result(buffer, bindings.device);
    }
    case Buffer::Role::number: hold_number(bindings.arguments[buffer.slot]->argument.number); break;
    case Buffer::Role::constant: hold_number(buffer.value); break;
    case Buffer::Role::random_key:
      keys_.push_back({&bindings.arguments[buffer.slot]->argument, &cell});
      break;
  }
  return reinterpret_cast<std::byte*>(&cell);
}

std::byte* BoundPlan::new_result(const Buffer& buffer, Device device) {
  Array& result = results_[buffer.slot];
  result.owner = backend_.allocate(buffer_bytes(buffer, sizes_), Contents::any);
  result.data = static_cast<std::byte*>(result.owner.get());
  result.device = device;
  if (buffer.pattern != no_pattern) result.pattern = owning(patterns_[buffer.pattern]);
  result.layout = row_major(result.pattern ? Shape{1, result.pattern->entries(), 1} : buffer.shape);
  return result.data;
}

BoundOperand BoundPlan::bound(const Operand& operand, std::span<std::byte*> memory) const {
  BoundOperand result{nullptr, operand.dtype, operand.shape, operand.layout};
  if (operand.pattern != no_pattern) result.pattern = patterns_[operand.pattern].get();
  if (operand.index_map != none) result.index_map = index_maps_[operand.index_map].get();
  if (operand.buffer == none) return result;
  result.on_host = operand.on_host;
  result.is_key = schedule().buffers[operand.buffer].role == Buffer::Role::random_key;
  if (operand.in_planes) {
    const Index entries = sizes_[operand.pattern].entries;
    result.layout.offset = operand.first_plane * entries;
    result.layout.batch = operand.shape.batch == 1 ? 0 : entries;
  }
  result.data = memory[operand.buffer] + result.layout.offset * size_of(operand.dtype);
  result.layout.offset = 0;
  return result;
}

void BoundPlan::advance_streams() {
  using prelude::math::random_bits;
  for (DropoutRun& each : dropout_runs_) each.run = each.stream->runs++;
  for (const RandomKey& key : keys_) {
    const DropoutRun& each =
        *std::ranges::find(dropout_runs_, key.call->stream.get(), &DropoutRun::stream);
    key.cell->key = random_bits(random_bits(each.stream->seed, each.run), key.call->call);
  }
}

}  // namespace dsl::detail
