// The source of a step, for whichever machine it was planned.
#pragma once

#include "graph/machine.hpp"
#include "graph/patterns/pattern_table.hpp"
#include "ir/kernel_source.hpp"
#include "ir/step.hpp"

namespace dsl::detail {

/// Its text is empty if the step compiles nothing. On a GPU, built-in kernels are compiled too.
KernelSource emit_step(const Machine& machine, const StepPlan& step, const PatternTable& patterns);

}  // namespace dsl::detail
