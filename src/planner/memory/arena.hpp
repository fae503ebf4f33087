// Temporaries whose lives do not overlap share a slot of one arena.
#pragma once

#include "planner/schedule.hpp"

namespace dsl::detail {

void assign_arena_slots(Schedule& schedule);

}  // namespace dsl::detail
