// Factorizations and solves through any LAPACK with 32-bit integers.
#pragma once

#include <memory>

#include "runtime/backend.hpp"

namespace dsl::detail {

/// Binds one of graph/factorizations.hpp. Throws `ShapeError` if LAPACK cannot count its extents.
std::unique_ptr<BoundStep> bind_lapack(const StepContext& context);

}  // namespace dsl::detail
