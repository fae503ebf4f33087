// The order in which a GPU's groups of threads take a pattern's rows.
#pragma once

#include "codegen/prelude/gpu_abi.hpp"
#include "runtime/cuda/gpu_queue.hpp"

namespace dsl::detail {

/// Work with the pattern's arrays and tables filled in. They last as long as the pattern.
prelude::GpuWork work_on(const GpuQueue& queue, const Pattern& pattern);

}  // namespace dsl::detail
