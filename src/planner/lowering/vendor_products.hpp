// Choosing between a vendor's routine and a built-in kernel for a product.
#pragma once

#include "planner/schedule.hpp"

namespace dsl::detail {

/// cuSPARSE may add its terms one after another.
inline constexpr Index longest_unblocked_sum = 16384;

// Each gives the step its reason, and the vendor's routine if that can take the operands.
void choose_dense_product(const Machine& machine, StepPlan& step);
void choose_gpu_sparse_product(const Schedule& schedule, StepPlan& step);
void offer_to_cusparse_spgemm(const Schedule& schedule, SparseBySparse& kernel, StepPlan& step);

/// Whether a node that fuses with nothing should go to a vendor, although a sweep could do it.
bool prefers_vendor(const Schedule& schedule, const Node& node);

}  // namespace dsl::detail
