#include "runtime/plans/bound_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "runtime/plans/named_work.hpp"
#include "runtime/solvers/solver.hpp"
#include "runtime/transfers.hpp"
#include "support/interruption.hpp"

namespace dsl::detail {

BoundPlan::BoundPlan(std::shared_ptr<const Executable> executable, const Bindings& bindings,
                     const Queue& queue, const MemoryLimit& limit, ArenaLender* lender)
    : executable_(std::move(executable)),
      queue_(queue),
      steering_(queue.steering()),
      waits_after_each_step_(queue.waits_after_each_step()),
      analysis_(procedure(), executable_->patterns, bindings, queue, limit),
      allocation_(procedure(), analysis_, bindings.device, queue, limit, lender),
      cells_(procedure().buffers.size()),
      failures_(procedure(), bindings, allocation_, queue),
      host_values_(procedure(), bindings, queue) {
  for (const Term* argument : bindings.arguments) {
    if (argument->argument.solver) solvers_.push_back(argument->argument.solver.get());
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
    const auto place = [&] { return name_of(index, index + 1); };
    naming_failures(place, [&] {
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

void BoundPlan::run(Profile* profile) {
  const bool is_watched = profile != nullptr || waits_after_each_step_;
  start_run();
  host_values_.send();
  if (is_watched) queue_.wait();
  for (std::size_t step = 0; step < steps_.size(); ++step) {
    if (steering_ == nullptr || !steering_->is_recording()) allow_interruption();
    if (is_watched) {
      run_watched(step, profile);
    } else {
      launch(step, step + 1);
      check_after(step);
    }
  }
}

void BoundPlan::run_watched(std::size_t step, Profile* profile) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  {
    std::optional<TransferLog> transfers;
    if (profile != nullptr) transfers.emplace();
    launch(step, step + 1);
    check_after(step);
    if (transfers) profile->transfers.push_back(transfers->lines());
  }
  naming_failures([&] { return name_of(step, step + 1); }, [&] { queue_.wait(); });
  if (profile != nullptr)
    profile->seconds.push_back(std::chrono::duration<double>(Clock::now() - start).count());
}

void BoundPlan::start_run() {
  host_values_.draw();
  start_reports();
}

void BoundPlan::start_reports() const {
  failures_.start_run();
  for (const Solver* solver : solvers_) solver->start_run();
}

void BoundPlan::launch(std::size_t first, std::size_t last) {
  for (std::size_t step = first; step < last; ++step) {
    const ProfilerRange range(steering_, procedure().steps[step].name);
    naming_failures([&] { return name_of(step, step + 1); }, [&] { steps_[step]->run(); });
  }
}

void BoundPlan::check_after(std::size_t step) {
  naming_failures([&] { return name_of(step, step + 1); }, [&] { failures_.check_after(step); });
}

std::optional<std::size_t> BoundPlan::first_step_that_needs_the_host() const {
  for (std::size_t step = 0; step < steps_.size(); ++step) {
    if (!can_record(step) || is_checked_after(step)) return step;
  }
  return {};
}

std::string BoundPlan::name_of(std::size_t first, std::size_t last) const {
  return last == first + 1 ? fmt::format("step {} ({})", last, procedure().steps[first].name)
                           : fmt::format("steps {} to {}", first + 1, last);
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
    case Buffer::Role::input: {
      const Array& array = bindings.inputs[buffer.slot]->array;
      return array.device == bindings.device ? array.data : host_values_.memory_of(index);
    }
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
    case Buffer::Role::random_key: return host_values_.memory_of(index);
  }
  return reinterpret_cast<std::byte*>(&cell);
}

BoundOperand BoundPlan::bound(const Operand& operand, std::span<std::byte*> memory) const {
  BoundOperand result{nullptr, operand.dtype, operand.shape, operand.layout};
  if (operand.pattern != no_pattern) result.pattern = analysis_.patterns[operand.pattern].get();
  if (operand.index_map != none) result.index_map = analysis_.index_maps[operand.index_map].get();
  if (operand.buffer == none) return result;
  result.on_host = operand.on_host;
  if (operand.in_planes) {
    const Index entries = analysis_.sizes[operand.pattern].entries;
    result.layout.offset = operand.first_plane * entries;
    result.layout.batch = operand.shape.batch == 1 ? 0 : entries;
  }
  result.data = memory[operand.buffer] + result.layout.offset * size_of(operand.dtype);
  result.layout.offset = 0;
  return result;
}

}  // namespace dsl::detail
