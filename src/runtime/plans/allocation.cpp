#include "runtime/plans/allocation.hpp"

#include <fmt/format.h>

#include "graph/sizes/layouts.hpp"
#include "graph/sizes/shapes.hpp"
#include "planner/memory/memory_needs.hpp"
#include "runtime/patterns/pattern_algebra.hpp"
#include "support/sanitizers.hpp"

namespace dsl::detail {
namespace {

std::string describe_plan(const StepPlan& hungriest, const Analysis& analysis) {
  const Operand& result = hungriest.operands[hungriest.written.front()];
  const std::string entries =
      result.pattern == no_pattern
          ? ""
          : fmt::format(" with {} entries", analysis.sizes[result.pattern].entries);
  return fmt::format("the plan, whose largest step is '{}' ({}{}),", hungriest.name,
                     shape_text(result.shape), entries);
}

Array new_result(const Buffer& buffer, const Analysis& analysis, Device device,
                 const Queue& queue) {
  Array result;
  result.owner = queue.allocate(buffer_bytes(buffer, analysis.sizes), Contents::any);
  result.data = static_cast<std::byte*>(result.owner.get());
  result.device = device;
  if (buffer.pattern != no_pattern) result.pattern = owning(analysis.patterns[buffer.pattern]);
  result.layout =
      row_major(result.pattern ? Shape{1, result.pattern->entries(), 1} : Shape(buffer.shape));
  return result;
}

}  // namespace

Allocation::Allocation(const Procedure& procedure, const Analysis& analysis, Device device,
                       const Queue& queue, const MemoryLimit& limit)
    : results_(procedure.results.size()) {
  const MemoryNeeds needs = memory_needs(procedure, analysis.sizes);
  bytes_ = saturating_sum(needs.arena, needs.results);
  limit.on(queue).check(bytes_, [&] { return describe_plan(*needs.hungriest, analysis); });

  std::byte* next = nullptr;
  for (const Index bytes : needs.slots) {
    if (allocations_are_exact || (next == nullptr && needs.arena > 0)) {
      arena_.push_back(queue.allocate(allocations_are_exact ? bytes : needs.arena, Contents::any));
      next = static_cast<std::byte*>(arena_.back().get());
    }
    slots_.push_back(next);
    next += bytes;
  }

  for (int index = 0; index < std::ssize(procedure.buffers); ++index) {
    const Buffer& buffer = procedure.buffers[index];
    if (buffer.role == Buffer::Role::output && !procedure.results[buffer.slot].has_target)
      results_[buffer.slot] = new_result(buffer, analysis, device, queue);
    if (buffer.role == Buffer::Role::further_result)
      further_results_[index] =
          queue.allocate(buffer_bytes(buffer, analysis.sizes), Contents::zeros);
  }
}

}  // namespace dsl::detail
