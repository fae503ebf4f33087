// Joining expressions to their data.
#pragma once

#include "dsl/plan.hpp"
#include "runtime/plans/bound_plan.hpp"

namespace dsl::detail {

/// Plans the outputs, or finds their schedule in the cache, and binds it. They must outlive it.
BoundPlan bound_plan(std::span<const Output> outputs, const Options& options, Use use,
                     ArenaLender* lender = nullptr);

/// On the plan that they are `bound` to, or else on the one that they would get.
Report report_on(std::span<const Output> outputs, const Options& options, Use use,
                 const BoundPlan* bound = nullptr, const Profile& profile = {});

}  // namespace dsl::detail
