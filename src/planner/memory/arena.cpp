#include "planner/memory/arena.hpp"

#include <algorithm>
#include <map>

#include "planner/cost.hpp"

namespace dsl::detail {

void assign_arena_slots(Schedule& schedule) {
  std::vector<Buffer>& buffers = schedule.buffers;
  const auto is_temporary = [&](const Operand& operand) {
    return operand.buffer != none && buffers[operand.buffer].role == Buffer::Role::temporary;
  };
  std::vector<const StepPlan*> last_user(buffers.size());
  for (const StepPlan& step : schedule.steps) {
    for (const Operand& operand : step.operands) {
      if (is_temporary(operand)) last_user[operand.buffer] = &step;
    }
  }

  const std::vector<double> entries = nominal_entries(schedule.program.graph.patterns);
  std::vector<double> slot_bytes;
  std::multimap<double, int> free_slots;
  for (const StepPlan& step : schedule.steps) {
    for (const int place : step.written) {
      if (!is_temporary(step.operands[place])) continue;
      Buffer& buffer = buffers[step.operands[place].buffer];
      if (buffer.slot != none) continue;  // it is updated in place
      const double bytes = stored_values(buffer.shape, buffer.pattern, entries) *
                           static_cast<double>(size_of(buffer.dtype));
      if (free_slots.empty()) {
        buffer.slot = schedule.arena_slots++;
        slot_bytes.push_back(bytes);
        continue;
      }
      // The smallest slot that is large enough, or else the largest, which then grows.
      auto best = free_slots.lower_bound(bytes);
      if (best == free_slots.end()) --best;
      buffer.slot = best->second;
      slot_bytes[buffer.slot] = std::max(best->first, bytes);
      free_slots.erase(best);
    }
    for (const Operand& operand : step.operands) {
      if (!is_temporary(operand) || last_user[operand.buffer] != &step) continue;
      const int slot = buffers[operand.buffer].slot;
      free_slots.emplace(slot_bytes[slot], slot);
      last_user[operand.buffer] = nullptr;
    }
  }
}

}  // namespace dsl::detail
