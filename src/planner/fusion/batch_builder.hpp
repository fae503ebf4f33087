// From a group of fused nodes on small matrices to the kernel that computes them.
#pragma once

#include "ir/step.hpp"
#include "planner/fusion/fusion.hpp"
#include "planner/memory/buffer_assignment.hpp"

namespace dsl::detail {

StepPlan build_batch_kernel(const Graph& graph, const Fusion& fusion, const Group& group,
                            BufferAssignment& assignment);

}  // namespace dsl::detail
