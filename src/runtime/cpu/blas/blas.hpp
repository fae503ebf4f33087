// Dense products through any BLAS with 32-bit integers.
#pragma once

#include <memory>

#include "runtime/backend.hpp"

namespace dsl::detail {

/// The planner has checked that the operands' layouts and sizes suit BLAS.
std::unique_ptr<BoundStep> bind_blas(const StepContext& context);

}  // namespace dsl::detail
