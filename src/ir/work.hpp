// How a sweep is cut into work items. The cuts never depend on the thread count, so neither do
// the results.
#pragma once

#include "ir/step.hpp"

namespace dsl::detail {

/// Rows with more entries than this are cut into pieces of this length.
inline constexpr Index pattern_piece_length = 2048;
inline constexpr Index grid_piece_length = 8192;

/// A GPU gives a piece to a few threads, and waits for the last of them, so its pieces are shorter.
inline constexpr Index gpu_piece_length = 512;

/// A tile of a pattern takes rows until they and their entries number this many.
inline constexpr Index pattern_tile_weight = 1024;

/// Longer rows fill vectors by themselves, and are never part of a regular run.
inline constexpr Index longest_regular_row = 32;

/// Whether a CPU kernel does runs of regular rows with a row in each lane.
bool takes_regular_runs(const Sweep& sweep);

/// For one matrix of the batch.
struct WorkCounts {
  Index tiles = 0;  ///< runs of whole rows
  Index long_rows = 0;
  Index pieces = 0;
};

/// What sizes depend on of a pattern: exact once it is built, and estimated before.
struct PatternSize {
  Index entries = 0;
  WorkCounts work;
  WorkCounts gpu_work;  ///< there each whole row is a tile
};

/// The work items of a sweep that follows no pattern's rows.
struct GridWork {
  Index cols = 0;
  Index rows_per_tile = 1;
  Index cols_per_tile = 0;  ///< all of them, unless the grid is cut both ways
  Index tiles_across = 1;
  Index pieces_per_row = 0;  ///< 0 if rows are whole
  WorkCounts counts;
};

/// The pieces of a grid's rows: none if they are short enough.
WorkCounts grid_pieces(Index rows, Index cols);

/// `entries` is the pattern's count, for a sweep over its values.
GridWork grid_work(const StepPlan& step, Index entries);

/// `pattern` is the domain's, if it has one.
WorkCounts work_counts(const StepPlan& step, const PatternSize& pattern);

/// The workspace for one block of the operand at `place`, which the sweep packs.
Index packed_block_bytes(const StepPlan& step, int place);
/// And for all of those.
Index packed_bytes(const StepPlan& step);

/// The numbers that a sweep's partial results take.
struct PartialCounts {
  Index of_pieces = 0;
  Index of_tiles = 0;
};

PartialCounts partial_counts(const Sweep& sweep, const WorkCounts& counts);

}  // namespace dsl::detail
