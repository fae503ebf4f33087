// A thread of cuBLAS may add all the terms of a product one after another, which loses digits. So a
// long product is taken in runs of terms, and a kernel adds the runs in double.
#pragma once

#include <algorithm>

#include "ir/step.hpp"

namespace dsl::detail {

/// How many terms one call of cuBLAS sums, or 0 if one call sums them all.
inline Index cublas_run_length(const StepPlan& step) {
  const Extents& result = step.operands[2].shape;
  // Each run's result goes through memory, which a wide product would notice with short runs.
  const Index run = result.rows <= 64 || result.cols <= 64 ? 256 : 1024;
  return step.operands[0].shape.cols > 16 * run ? run : 0;
}

}  // namespace dsl::detail
