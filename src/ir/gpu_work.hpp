// How a sweep is spread over a GPU. It depends on no property of the card, so results repeat.
#pragma once

#include "ir/work.hpp"

namespace dsl::detail {

/// The threads that share a row: a warp, or part of one if rows are narrow.
int group_size(const Sweep& sweep);

/// Marks the counts of features that the widest loads divide.
void note_whole_runs(Sweep& sweep);

/// How many neighbouring elements of a span a thread loads at once.
int run_length(const Sweep& sweep, const Span& span);

struct GpuWorkPlan {
  Index cols = 0;          ///< of a grid
  Index piece_length = 0;  ///< of a grid
  WorkCounts counts;       ///< for one matrix; `tiles` are the items that are not pieces
  Index segments = 1;  ///< runs of blocks that share no item: one for each matrix, or one for all
  Index segment_blocks = 0;  ///< of the first launch
  Index records = 0;         ///< of sums over rows: one for each group of that launch
  PartialCounts partials;

  /// The blocks in each segment of a launch that gives every item a group, if it can.
  Index blocks_for(const Sweep& sweep, Index items) const;
};

GpuWorkPlan gpu_work(const Sweep& sweep, const PatternSize& pattern);

// Kernels that loop over their work get at most so many threads or warps.
Index blocks_for_threads(Index threads);
Index blocks_for_warps(Index warps);

/// A built-in total uses this many blocks at most, and each leaves a `double` in the workspace.
inline constexpr Index most_total_blocks = 1024;

/// Into how many chunks a built-in `col_sum` or `batch_sum` of `operand` cuts its terms. If there
/// are several, each leaves a `double` for every result in the workspace.
Index chunks_of_sum(Axis axis, const Shape& operand, Index results);

}  // namespace dsl::detail
