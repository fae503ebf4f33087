// The kernels that go with the vendor's factorizations and decompositions, for NVRTC.
#pragma once

#include "ir/kernel_source.hpp"
#include "ir/step.hpp"

namespace dsl::detail {

/// Defines an entry for each kernel of gpu_factorization.cuh and gpu_subnormal_pivots.cuh. It
/// depends on the element type alone, so that all factorizations share one compilation.
KernelSource emit_cuda_factorization(const StepPlan& step);

/// The same for gpu_decomposition.cuh.
KernelSource emit_cuda_decomposition(const StepPlan& step);

}  // namespace dsl::detail
