// Solves with a sparse triangle, on the CPU.
#pragma once

#include "runtime/backend.hpp"

namespace dsl::detail {

/// The operands are the matrix, B and X.
std::unique_ptr<BoundStep> bind_host_substitution(const StepContext& context);

}  // namespace dsl::detail
