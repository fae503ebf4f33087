// From the rewritten graph to steps and buffers.
#pragma once

#include "planner/schedule.hpp"

namespace dsl::detail {

/// Fills in the steps, buffers and index maps of a schedule whose graph is in kernel form.
void plan_steps(Schedule& schedule);

}  // namespace dsl::detail
