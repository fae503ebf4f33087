// The step that computes a group of fused nodes, or one node by itself.
#pragma once

#include "planner/fusion/fusion.hpp"
#include "planner/memory/buffer_assignment.hpp"
#include "planner/schedule.hpp"

namespace dsl::detail {

/// Unless it is generated, the step has no reason yet: its routine is still to be chosen.
StepPlan step_for(const Schedule& schedule, const Fusion& fusion, const Group& group,
                  BufferAssignment& assignment);

}  // namespace dsl::detail
