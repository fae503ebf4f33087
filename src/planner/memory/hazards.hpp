// Finding writes to a target that would change what a right-hand side reads, or that a
// run which throws would leave behind.
#pragma once

#include <vector>

#include "planner/schedule.hpp"

namespace dsl::detail {

/// Marks each further output that must go through a temporary, and returns whether there is one.
bool stage_unsafe_targets(const Schedule& schedule, std::vector<bool>& staged);

}  // namespace dsl::detail
