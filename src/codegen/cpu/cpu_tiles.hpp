// A tile kernel as C++ for the host.
#pragma once

#include "ir/kernel_source.hpp"
#include "ir/step.hpp"

namespace dsl::detail {

/// Defines `sweep`, which does one strip.
KernelSource emit_cpu_tiles(const TileKernel& kernel, const StepPlan& step);

}  // namespace dsl::detail
