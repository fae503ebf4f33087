// Running a sweep on one block of its features at a time, so that the rows which it gathers stay in
// the cache.
#pragma once

#include <span>

#include "codegen/prelude/abi.hpp"
#include "runtime/backend.hpp"

namespace dsl::detail {

/// As many as the kernel takes, or half as many if only those would stay in the second cache. No
/// result depends on it.
Index features_in_block(const StepPlan& step);

/// Points the kernel's operands at features [first, first + count), and packs those that the sweep
/// wants packed into the front of the step's workspace.
void select_features(const StepPlan& step, std::span<const BoundOperand> operands, Index first,
                     Index count, std::byte* workspace, std::span<prelude::KernelOperand> selected);

}  // namespace dsl::detail
