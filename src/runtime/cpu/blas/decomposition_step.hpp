// Decompositions through any LAPACK with 32-bit integers.
#pragma once

#include <memory>

#include "runtime/backend.hpp"

namespace dsl::detail {

/// Binds one of graph/ops/decompositions.hpp. Throws `ShapeError` if it is too large for LAPACK.
std::unique_ptr<BoundStep> bind_lapack_decomposition(const StepContext& context);

}  // namespace dsl::detail
