// Choosing between a vendor's routine and a built-in kernel for a step of one operation.
#pragma once

#include "planner/schedule.hpp"

namespace dsl::detail {

/// cuSPARSE may add its terms one after another.
inline constexpr Index longest_unblocked_sum = 16384;

/// Sets the step's routine, its name if a vendor runs it, and the reason.
void choose_routine(const Schedule& schedule, StepPlan& step);

/// Whether a node that fuses with nothing should go to a vendor, although a sweep could do it.
bool prefers_vendor(const Schedule& schedule, const Node& node);

}  // namespace dsl::detail
