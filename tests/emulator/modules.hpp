// A kernel's launch, as a stream and a graph's node both hold it.
#pragma once

#include "emulator/schedule.hpp"

namespace sparsefuse_test::emulator {

/// Checks the launch, and copies its arguments. Throws a `Violation`.
Work kernel_work(const CUDA_KERNEL_NODE_PARAMS& launch);

}  // namespace sparsefuse_test::emulator
