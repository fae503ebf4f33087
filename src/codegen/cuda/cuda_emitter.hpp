// Steps as self-contained CUDA C++, for NVRTC.
#pragma once

#include "graph/pattern_table.hpp"
#include "ir/kernel_source.hpp"
#include "ir/step.hpp"

namespace dsl::detail {

/// Defines `sweep`, and `finish` and `column_sums` if the sweep stores scalars or column sums.
KernelSource emit_cuda_sweep(const StepPlan& step, const PatternTable& patterns);

/// Defines `run`, and `finish` if it leaves partial results. It depends on the operation and
/// element type alone.
KernelSource emit_cuda_built_in(const StepPlan& step);

}  // namespace dsl::detail
