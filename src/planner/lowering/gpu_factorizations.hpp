// Which vendor routine computes a factorization on a GPU.
#pragma once

#include "ir/step.hpp"

namespace dsl::detail {

/// Given the step's operation and operands, sets `routine`, `batched_call`, `name`, `why` and
/// `hoisted`.
void choose_gpu_factorization(StepPlan& step);

}  // namespace dsl::detail
