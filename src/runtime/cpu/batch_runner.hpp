// Runs a generated kernel on small matrices, with threads across the batch.
#pragma once

#include "runtime/backend.hpp"

namespace dsl::detail {

std::unique_ptr<BoundStep> bind_batch_kernel(const StepContext& context);

}  // namespace dsl::detail
