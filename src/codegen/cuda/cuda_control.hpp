// The kernels that steer work on a GPU in the host's place.
#pragma once

#include "ir/kernel_source.hpp"

namespace dsl::detail {

/// Defines `set_values` and `advance_keys`.
KernelSource emit_cuda_host_values();
/// Defines `test_loop`.
KernelSource emit_cuda_loop();
/// Defines `judge_float` and `judge_double`.
KernelSource emit_cuda_convergence();

}  // namespace dsl::detail
