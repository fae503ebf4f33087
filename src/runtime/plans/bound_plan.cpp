#include "runtime/plans/bound_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "codegen/prelude/math.hpp"
#include "dsl/errors.hpp"
#include "runtime/solvers/solver.hpp"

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

}  // namespace

BoundPlan::BoundPlan(std::shared_ptr<const Executable> executable, const Bindings& bindings,
                     const Queue& queue, const MemoryLimit& limit)
    : executable_(std::move(executable)),
      queue_(queue),
      waits_after_each_step_(queue.waits_after_each_step()),
      analysis_(procedure(), executable_->patterns, bindings, queue, limit),
      allocation_(procedure(), analysis_, bindings.device, queue, limit),
      cells_(procedure().buffers.size()),
      failures_(procedure(), bindings, allocation_, queue) {
  for (const Term* argument : bindings.arguments) {
    if (argument->argument.solver) solvers_.push_back(argument->argument.solver.get());
    RandomStream* stream = argument->argument.stream.get();
    if (stream != nullptr && std::ranges::count(dropout_runs_, stream, &DropoutRun::stream) == 0) {
      dropout_runs_.push_back({stream, 0});
    }
  }
  bind_steps(bindings, limit);
}

void BoundPlan::bind_steps(const Bindings& bindings, const MemoryLimit& limit) {
  ShortList<std::byte*> memory;
  for (int buffer = 0; buffer < std::ssize(cells_); ++buffer)
    memory.push_back(memory_of(buffer, bindings));

  const std::vector<StepPlan>& steps = procedure().steps;
  std::size_t operand_count = 0;
  for (const StepPlan& step : steps) operand_count += step.operands.size();
  operands_.reserve(operand_count);  // steps point into it
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const StepPlan& step = steps[index];
    for (const Operand& operand : step.operands) {
      operands_.push_back(bound(operand, {memory.data(), memory.size()}));
    }
    const PatternId domain = step.swept_pattern();
    naming_failures(index, step, [&] {
      steps_.push_back(
          queue_.bind({step, std::span(operands_).last(step.operands.size()),
                       executable_->compiled->kernels[index].get(),
                       domain == no_pattern ? nullptr : analysis_.patterns[domain].get(),
                       allocation_.workspace(), bindings.device, analysis_.patterns, limit}));
    });
    workspace_bytes_ += steps_.back()->workspace_bytes();
    if (!limit.is_chosen()) continue;
    limit.check(bytes(),
                [&] { return fmt::format("the plan, with the workspace of '{}',", step.name); });
  }
}

void BoundPlan::run(std::vector<double>* seconds) {
  using Clock = std::chrono::steady_clock;
  const bool waits = seconds != nullptr || waits_after_each_step_;
  if (waits) queue_.wait();
  advance_streams();
  failures_.start_run();
  for (const Solver* solver : solvers_) solver->start_run();
  for (std::size_t index = 0; index < steps_.size(); ++index) {
    const Clock::time_point start = seconds != nullptr ? Clock::now() : Clock::time_point{};
    naming_failures(index, procedure().steps[index], [&] {
      steps_[index]->run();
      if (waits) queue_.wait();
      failures_.check_after(index);
    });
    if (seconds != nullptr) {
      seconds->push_back(std::chrono::duration<double>(Clock::now() - start).count());
    }
  }
}

std::vector<std::vector<std::string>> BoundPlan::details() const {
  std::vector<std::vector<std::string>> details(steps_.size());
  std::ranges::transform(steps_, details.begin(), &BoundStep::details);
  return details;
}

std::byte* BoundPlan::memory_of(int index, const Bindings& bindings) {
  const Buffer& buffer = procedure().buffers[index];
  Cell& cell = cells_[index];
  const auto hold_number = [&](double value) {
    with_compute_type(buffer.dtype, [&]<class T>(T) { new (&cell) T(static_cast<T>(value)); });
  };
  switch (buffer.role) {
    case Buffer::Role::input: return bindings.inputs[buffer.slot]->array.data;
    case Buffer::Role::temporary:
      return buffer.slot == none ? nullptr : allocation_.slot(buffer.slot);
    case Buffer::Role::further_result:
      return static_cast<std::byte*>(allocation_.further_result(index).get());
    case Buffer::Role::output: {
      const Term* target = bindings.targets[buffer.slot];
      return target != nullptr ? target->array.data : allocation_.result(buffer.slot).data;
    }
    case Buffer::Role::number: hold_number(bindings.arguments[buffer.slot]->argument.number); break;
    case Buffer::Role::constant: hold_number(buffer.value); break;
    case Buffer::Role::count: hold_number(element_bound(buffer.counted)); break;
    case Buffer::Role::solver:
      cell.solver =
          buffer.slot == none ? nullptr : bindings.arguments[buffer.slot]->argument.solver.get();
      break;
    case Buffer::Role::random_key:
      keys_.push_back({&bindings.arguments[buffer.slot]->argument, &cell});
      break;
  }
  return reinterpret_cast<std::byte*>(&cell);
}

BoundOperand BoundPlan::bound(const Operand& operand, std::span<std::byte*> memory) const {
  BoundOperand result{nullptr, operand.dtype, operand.shape, operand.layout};
  if (operand.pattern != no_pattern) result.pattern = analysis_.patterns[operand.pattern].get();
  if (operand.index_map != none) result.index_map = analysis_.index_maps[operand.index_map].get();
  if (operand.buffer == none) return result;
  result.on_host = operand.on_host;
  result.is_key = procedure().buffers[operand.buffer].role == Buffer::Role::random_key;
  if (operand.in_planes) {
    const Index entries = analysis_.sizes[operand.pattern].entries;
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
