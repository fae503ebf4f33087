#include "runtime/plans/allocation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "graph/sizes/layouts.hpp"
#include "graph/sizes/shapes.hpp"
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
                       const Queue& queue, const MemoryLimit& limit, ArenaLender* lender)
    : results_(procedure.results.size()) {
  const MemoryNeeds needs = memory_needs(procedure, analysis.sizes);
  bytes_ = saturating_sum(needs.arena, needs.results);
  limit.on(queue).check(bytes_, [&] { return describe_plan(*needs.hungriest, analysis); });

  if (lender != nullptr) borrow_slots(needs, *lender);
  std::byte* next = nullptr;
  for (const Index bytes : std::span(needs.slots).subspan(slots_.size())) {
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

/// The largest first, so that a small one does not take its place.
void Allocation::borrow_slots(const MemoryNeeds& needs, ArenaLender& lender) {
  std::vector<std::size_t> order(needs.slots.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](std::size_t slot) { return needs.slots[slot]; });
  slots_.resize(order.size());
  for (const std::size_t slot : order)
    slots_[slot] =
        static_cast<std::byte*>(arena_.emplace_back(lender.lend(needs.slots[slot])).get());
  bytes_ = needs.results;
}

}  // namespace dsl::detail
