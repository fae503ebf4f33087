// The pattern of positions that come in any order, and any number of times.
#pragma once

#include "runtime/cuda/patterns/gpu_pattern_builder.hpp"

namespace dsl::detail {

/// Entry e stands for the positions that `order` lists from `firsts[e]` to `firsts[e + 1]`, which
/// is the order that they came in.
struct GroupedPositions {
  PatternPtr pattern;
  IndexArray order, firsts;
};

/// The positions must be in range, and the builder new. Its one wait is the only one.
GroupedPositions group_positions(GpuPatternBuilder& builder, prelude::GpuIndices rows,
                                 prelude::GpuIndices columns, Index count);

}  // namespace dsl::detail
