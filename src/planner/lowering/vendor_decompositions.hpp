// Which vendor's routines compute a decomposition, and what binding it sets up.
#pragma once

#include "ir/step.hpp"

namespace dsl::detail {

void choose_decomposition_routine(const Machine& machine, Decomposition kernel, StepPlan& step);

}  // namespace dsl::detail
