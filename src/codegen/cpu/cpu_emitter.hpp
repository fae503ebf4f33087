// A sweep as header-free C++ with GCC vector extensions.
#pragma once

#include "graph/patterns/pattern_table.hpp"
#include "ir/kernel_source.hpp"
#include "ir/step.hpp"

namespace dsl::detail {

/// The unit defines `sweep`, which does one tile, and `finish`, which stores the scalars after
/// the last. It has widths and unit strides compiled in, and no other size or number.
KernelSource emit_cpu_kernel(const StepPlan& step, const PatternTable& patterns);

}  // namespace dsl::detail
