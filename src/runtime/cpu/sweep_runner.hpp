// Runs a generated kernel over its work items, and merges their partial results in order.
#pragma once

#include "runtime/backend.hpp"

namespace dsl::detail {

std::unique_ptr<BoundStep> bind_sweep(const StepContext& context);

}  // namespace dsl::detail
