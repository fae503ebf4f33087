// Which vendor's routine computes a factorization, and what binding it sets up.
#pragma once

#include "ir/step.hpp"

namespace dsl::detail {

void choose_lapack(const Factorization& kernel, StepPlan& step);
void choose_gpu_factorization(const Factorization& kernel, StepPlan& step);

}  // namespace dsl::detail
