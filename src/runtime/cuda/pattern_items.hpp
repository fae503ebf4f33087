// The order in which a GPU's groups of threads take a pattern's rows.
#pragma once

#include "codegen/blocks/gpu_abi.hpp"
#include "runtime/cuda/gpu.hpp"

namespace dsl::detail {

/// On the GPU, for as long as the pattern lives. See `GpuWork` for the two tables.
struct PatternItems {
  const blocks::GpuPiece* pieces = nullptr;
  const long* row_order = nullptr;
};

PatternItems items_of(const Gpu& gpu, const Pattern& pattern);

}  // namespace dsl::detail
