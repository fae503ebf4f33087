// Deals the strips of a tile kernel out to threads.
#pragma once

#include "runtime/backend.hpp"

namespace dsl::detail {

std::unique_ptr<BoundStep> bind_tile_kernel(const StepContext& context);

}  // namespace dsl::detail
