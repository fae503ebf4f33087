// Dense products through any BLAS with 32-bit integers.
#pragma once

#include "runtime/cpu/built_in.hpp"

namespace dsl::detail {

/// The planner has checked that the operands' layouts and sizes suit BLAS.
BuiltIn blas_for(Routine routine, DType dtype);

}  // namespace dsl::detail
