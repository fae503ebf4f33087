// Joining expressions to their data.
#pragma once

#include "dsl/plan.hpp"
#include "runtime/plans/bound_plan.hpp"

namespace dsl::detail {

/// Plans the outputs, or finds their schedule in the cache, and binds it. They must outlive it.
BoundPlan bound_plan(std::span<const Output> outputs, const Options& options, Use use);

}  // namespace dsl::detail
