// From a group of fused nodes on small matrices to the kernel that computes them.
#pragma once

#include "ir/step.hpp"
#include "planner/fusion.hpp"
#include "planner/homes.hpp"

namespace dsl::detail {

StepPlan build_batch_kernel(const Graph& graph, const Fusion& fusion, const Group& group,
                            Homes& homes);

}  // namespace dsl::detail
