// The kernels that go with the vendor's sparse solvers, for NVRTC.
#pragma once

#include "dsl/detail/types.hpp"
#include "ir/kernel_source.hpp"

namespace dsl::detail {

/// Defines an entry for each kernel of gpu_sparse_solvers.cuh.
KernelSource emit_cuda_sparse_solvers(DType dtype);

}  // namespace dsl::detail
