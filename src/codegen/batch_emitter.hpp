// A batch kernel as source. Both targets' preludes have one interface, so one emitter
// serves.
#pragma once

#include "graph/machine.hpp"
#include "ir/kernel_source.hpp"
#include "ir/step.hpp"

namespace dsl::detail {

/// Defines `sweep`, with the arguments of a sweep on that machine.
KernelSource emit_batch_kernel(const Machine& machine, const BatchKernel& kernel,
                               const StepPlan& step);

}  // namespace dsl::detail
