// Settling what runs a step of one operation, once its operands have their places.
#pragma once

#include "planner/schedule.hpp"

namespace dsl::detail {

/// Gives the step its reason, and its vendor's routine if it has one.
void choose_routine(const Schedule& schedule, StepPlan& step);

}  // namespace dsl::detail
