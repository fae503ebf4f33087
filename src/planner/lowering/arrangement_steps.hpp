// The steps of a stack or a reshape.
#pragma once

#include "ir/step.hpp"
#include "planner/memory/buffer_assignment.hpp"

namespace dsl::detail {

/// A copy of each operand that was not computed in its place.
std::vector<StepPlan> arrangement_steps(const Graph& graph, NodeId id,
                                        const BufferAssignment& assignment);

}  // namespace dsl::detail
