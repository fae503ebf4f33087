// Finding writes to a target that would change what a right-hand side reads, or that a
// run which throws would leave behind.
#pragma once

#include <vector>

#include "planner/schedule.hpp"

namespace dsl::detail {

/// For each output: whether it must go through a temporary.
std::vector<bool> unsafe_targets(const Schedule& schedule);

}  // namespace dsl::detail
