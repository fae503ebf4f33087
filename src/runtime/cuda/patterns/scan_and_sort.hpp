// Prefix sums, sorts and measures of index arrays on a GPU.
#pragma once

#include "runtime/cuda/patterns/index_work.hpp"

namespace dsl::detail {

/// Turns the first `count` values, none negative, into the sums of those before, and puts the sum
/// of all after them. Narrow sums may wrap, but the one at `total`, on the GPU, only saturates.
void exclusive_scan(const IndexWork& work, const IndexArray& values, Index count,
                    Index* total = nullptr);

/// `into` is on the GPU, and starts as zeros.
void measure_lines(const IndexWork& work, const IndexArray& lengths, Index lines,
                   LineLengths* into);

/// Of the rows that these offsets give. Of all these functions, it alone waits.
LineLengths read_row_lengths(const IndexWork& work, const IndexArray& offsets, Index rows,
                             Index entries);

struct SortedKeys {
  IndexArray keys;
  IndexArray order;  ///< where each came from
};

/// A stable sort of keys in [0, extent). If it is given an `order`, as an earlier sort leaves it,
/// that moves with the keys, in the place of their positions.
SortedKeys sort_by_key(const IndexWork& work, prelude::GpuIndices keys, Index count, Index extent,
                       prelude::GpuIndices order = {});

}  // namespace dsl::detail
