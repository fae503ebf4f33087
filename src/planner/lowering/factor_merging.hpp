// An LU with one reader need not be stored for the whole batch.
#pragma once

#include <vector>

#include "ir/step.hpp"

namespace dsl::detail {

/// Moves each such LAPACK step into its reader, whose threads then hold one factor each.
void merge_private_factors(std::vector<StepPlan>& steps);

}  // namespace dsl::detail
