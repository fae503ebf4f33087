// A GPU's table of the values that the host gives to each run of a plan.
#pragma once

#include "runtime/cuda/gpu_queue.hpp"
#include "runtime/steering.hpp"

namespace dsl::detail {

std::unique_ptr<HostValueTable> gpu_host_value_table(const GpuQueue& queue, Index count);

}  // namespace dsl::detail
