// Where a GPU finds index arrays and patterns. Those that are stored elsewhere are copied or listed
// on first use. Each address is aligned for cuSPARSE, and is valid while its owner lives.
#pragma once

#include "runtime/cuda/gpu_queue.hpp"

namespace dsl::detail {

const void* copy_of(const GpuQueue& queue, const IndexArray& indices);
const void* offsets_of(const GpuQueue& queue, const Pattern& pattern);
const void* columns_of(const GpuQueue& queue, const Pattern& pattern);

}  // namespace dsl::detail
