// The steps of a `paste`, which works in the memory of its base where nothing else reads that.
#pragma once

#include <vector>

#include "ir/step.hpp"
#include "planner/memory/buffer_assignment.hpp"

namespace dsl::detail {

std::vector<StepPlan> paste_steps(const Graph& graph, NodeId id, BufferAssignment& assignment);

}  // namespace dsl::detail
