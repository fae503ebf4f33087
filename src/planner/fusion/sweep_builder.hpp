// From a group of fused nodes to the sweep that computes them.
#pragma once

#include "ir/step.hpp"
#include "planner/fusion/fusion.hpp"
#include "planner/memory/buffer_assignment.hpp"

namespace dsl::detail {

/// Fills in a step's sweep and operands, and lists the nodes that it computes.
StepPlan build_sweep(const Graph& graph, const Fusion& fusion, const Group& group,
                     BufferAssignment& assignment);

}  // namespace dsl::detail
