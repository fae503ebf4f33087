// Lists, for reports, what each step sets up when it is bound instead of for each matrix or run.
#pragma once

#include "planner/schedule.hpp"

namespace dsl::detail {

/// It is done for every plan, but is among the rewrites only if `reported`.
void list_hoisted_setup(Schedule& schedule, bool reported);

}  // namespace dsl::detail
