// The bytes that a schedule takes, given the sizes of its patterns.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/work.hpp"
#include "planner/schedule.hpp"

namespace dsl::detail {

/// Each pattern's size: as `known` gives it, by id, and estimated where that has nothing.
std::vector<PatternSize> estimated_sizes(const PatternTable& table,
                                         const std::vector<std::optional<PatternSize>>& known);

struct MemoryNeeds {
  std::vector<Index> slots;  ///< bytes of each arena slot; the last is the steps' workspace
  Index arena = 0;
  Index results = 0;
  const StepPlan* hungriest = nullptr;  ///< the step that writes the most
};

Index buffer_bytes(const Buffer& buffer, std::span<const PatternSize> patterns);

MemoryNeeds memory_needs(const Procedure& procedure, std::span<const PatternSize> patterns);

}  // namespace dsl::detail
