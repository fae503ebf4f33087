// The module of codegen/prelude/patterns/array_kernels.hpp, and its commonest uses.
#pragma once

#include "codegen/prelude/patterns/array_kernels.hpp"
#include "codegen/prelude_text.hpp"
#include "runtime/cuda/fixed_kernels.hpp"
#include "runtime/cuda/patterns/index_work.hpp"

namespace dsl::detail {

using ArrayKernels =
    ItemKernels<prelude_text::array_kernels, prelude::GatherIndices, prelude::ListRows,
                prelude::ListLengths, prelude::CountBandRows, prelude::ListBandColumns,
                prelude::CountColumns, prelude::CompareIndices, prelude::CheckExtent,
                prelude::CheckOffsets, prelude::CheckColumns, prelude::ClassifyRows,
                prelude::CountPieces, prelude::ListPieces>;

/// `from[places[i]]` for each i below `count`. Either may be left out, and then stands for 0, 1,
/// ...
inline IndexArray gathered(const IndexWork& work, prelude::GpuIndices from,
                           prelude::GpuIndices places, Index count, bool wide) {
  const IndexArray result = work.allocate(count, wide);
  ArrayKernels::for_each(work.queue, count, prelude::GatherIndices{from, places, work(result), 0});
  return result;
}

/// The row of each entry.
inline IndexArray rows_of_entries(const IndexWork& work, const Pattern& pattern, bool wide) {
  const IndexArray rows = work.allocate(pattern.entries(), wide);
  ArrayKernels::for_each(work.queue, pattern.entries(),
                         prelude::ListRows{work(pattern), work(rows), 0});
  return rows;
}

}  // namespace dsl::detail
