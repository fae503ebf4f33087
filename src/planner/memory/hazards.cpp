#include "planner/memory/hazards.hpp"

#include <algorithm>

namespace dsl::detail {
namespace {

struct Touch {
  std::size_t step;
  int operand;
};

bool same_elements(const Operand& a, const Operand& b) {
  return a.shape == b.shape && a.layout == b.layout && a.pattern == b.pattern &&
         a.in_planes == b.in_planes && a.first_plane == b.first_plane && a.index_map == b.index_map;
}

/// Whether the terms of an accumulation load the operand, which they do long after the row began.
bool is_loaded_for_terms(const Sweep& sweep, int operand) {
  std::vector<bool> in_terms(sweep.values.size());
  for (std::size_t id = in_terms.size(); id-- > 0;) {
    const Value& value = sweep.values[id];
    if (value.code == Value::Code::accumulate) in_terms[value.operands.back()] = true;
    if (!in_terms[id]) continue;
    if (value.access.operand == operand) return true;
    for (const int of : value.operands) in_terms[of] = true;
  }
  return false;
}

/// Whether the step is done with each element of `read` before it writes that of `written`.
bool reads_before_writing(const StepPlan& step, int read, int written, bool same_origin) {
  const bool in_place = same_origin && same_elements(step.operands[read], step.operands[written]);
  if (!step.is_sweep())
    return in_place &&
           (step.kernel_if<BatchKernel>() != nullptr || step.kernel_if<built_in::Map>() != nullptr);

  const Sweep& sweep = step.sweep();
  const auto store = std::ranges::find(sweep.stores, written,
                                       [](const Store& each) { return each.access.operand; });
  if (store == sweep.stores.end()) return false;
  if (store->span.level == Level::finish) return true;
  return in_place && !is_loaded_for_terms(sweep, read) &&
         std::ranges::all_of(sweep.values, [&](const Value& value) {
           return value.access.operand != read ||
                  (value.access.row == store->access.row && value.access.col == store->access.col &&
                   value.level == store->span.level);
         });
}

/// `reads` are in the order of their steps, so only the last few need a look.
bool is_read_too_late(const Schedule& schedule, const std::vector<Touch>& reads, const Touch& write,
                      const Alias& alias) {
  for (auto read = reads.rbegin(); read != reads.rend() && read->step >= write.step; ++read) {
    if (read->step > write.step || !reads_before_writing(schedule.steps[read->step], read->operand,
                                                         write.operand, alias.same_origin))
      return true;
  }
  return false;
}

}  // namespace

bool stage_unsafe_targets(const Schedule& schedule, std::vector<bool>& staged) {
  const Program& program = schedule.program;
  std::vector<std::vector<Touch>> reads(program.input_layouts.size());
  std::vector<std::vector<Touch>> writes(program.outputs.size());
  for (std::size_t index = 0; index < schedule.steps.size(); ++index) {
    const StepPlan& step = schedule.steps[index];
    for (int place = 0; place < std::ssize(step.operands); ++place) {
      if (step.operands[place].buffer == none) continue;
      const Buffer& buffer = schedule.buffers[step.operands[place].buffer];
      if (buffer.role == Buffer::Role::input) reads[buffer.slot].push_back({index, place});
      if (buffer.role == Buffer::Role::output && std::ranges::count(step.written, place) > 0) {
        writes[buffer.slot].push_back({index, place});
      }
    }
  }

  std::size_t steps_that_may_fail = 0;
  for (std::size_t index = 0; index < schedule.steps.size(); ++index) {
    const auto* call = schedule.steps[index].kernel_if<SolverCall>();
    if (call != nullptr && call->may_throw()) steps_that_may_fail = index + 1;
  }
  for (const Check& check : schedule.checks) {
    if (check.info == none) steps_that_may_fail = std::max(steps_that_may_fail, check.step + 1);
  }

  bool found = false;
  for (std::size_t output = 0; output < writes.size(); ++output) {
    const std::optional<Target>& target = program.targets[output];
    if (!target || staged[output]) continue;
    const auto is_unsafe = [&](const Touch& write) {
      return write.step < steps_that_may_fail ||
             std::ranges::any_of(
                 target->aliases,
                 [&](const Alias& alias) {
                   return is_read_too_late(schedule, reads[alias.input], write, alias);
                 });
    };
    staged[output] = std::ranges::any_of(writes[output], is_unsafe);
    found = found || staged[output];
  }
  return found;
}

}  // namespace dsl::detail
