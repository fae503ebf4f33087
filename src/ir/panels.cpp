#include "ir/panels.hpp"

#include <algorithm>

#include "ir/work.hpp"

namespace dsl::detail {
namespace {

/// A band is as tall as suits the first cache, but no less than a line, while the stack allows.
constexpr Index best_band_bytes = 32 << 10, most_band_bytes = 1 << 20, cache_line_bytes = 64;

constexpr Index cut_grid_cols = 128;

bool may_cut_both_ways(const Sweep& sweep) {
  return sweep.piece_partials.empty() && !sweep.has_row_results();
}

/// The columns of the panel that the access needs, or 0 if it needs none.
Index panel_width(const StepPlan& step, const Access& access) {
  if (access.operand == none || !access.uses(Coordinate::row)) return 0;
  const Sweep& sweep = step.sweep;
  const Operand& operand = step.operands[access.operand];
  const bool flipped = access.col == Coordinate::row;
  const Index down = flipped ? operand.layout.col : operand.layout.row;
  const Index across = flipped ? operand.layout.row : operand.layout.col;
  const Index cols = flipped ? operand.shape.rows : operand.shape.cols;
  if (operand.buffer == none || operand.dtype != sweep.dtype ||
      !lies_crosswise(sweep.domain.rows, cols, down, across)) {
    return 0;
  }
  if (access.uses(Coordinate::lane)) return cols;
  if (sweep.domain.on_pattern()) return 0;
  if (may_cut_both_ways(sweep)) return cut_grid_cols;
  return cols <= grid_piece_length ? cols : 0;
}

}  // namespace

bool lies_crosswise(Index rows, Index cols, Index row_stride, Index col_stride) {
  constexpr Index least_extent = 16;
  return row_stride == 1 && std::min({rows, cols, std::abs(col_stride)}) >= least_extent;
}

Bands bands_of(const StepPlan& step) {
  const Sweep& sweep = step.sweep;
  const Index line = cache_line_bytes / size_of(sweep.dtype);
  Bands bands;
  Index row_bytes = 0;
  const auto consider = [&](const Access& access) {
    const Index width = panel_width(step, access), bytes = width * size_of(sweep.dtype);
    if (width == 0 || (row_bytes + bytes) * line > most_band_bytes) return;
    bands.panels.push_back({access, width});
    row_bytes += bytes;
    if (!access.uses(Coordinate::lane) && may_cut_both_ways(sweep)) bands.cols = width;
  };
  for (const Store& store : sweep.stores) consider(store.access);
  for (const Value& value : sweep.values) consider(value.access);
  if (row_bytes > 0) bands.rows = std::max<Index>(best_band_bytes / row_bytes / line, 1) * line;
  return bands;
}

}  // namespace dsl::detail
