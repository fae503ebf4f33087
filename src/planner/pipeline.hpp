// The planner's entry point.
#pragma once

#include "planner/schedule.hpp"

namespace dsl::detail {

Schedule plan_schedule(Program program, Lowering lowering, bool rewrite);

}  // namespace dsl::detail
