// Which node writes each output.
#pragma once

#include "planner/memory/buffer_assignment.hpp"
#include "planner/schedule.hpp"

namespace dsl::detail {

/// Adds a copy where no computed node can write the output itself.
std::vector<OutputPlacement> place_outputs(Schedule& schedule);

}  // namespace dsl::detail
