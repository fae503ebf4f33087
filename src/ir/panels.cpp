#include "ir/panels.hpp"

#include <algorithm>
#include <cstdlib>

#include "graph/sizes/shapes.hpp"
#include "ir/work.hpp"
#include "support/index_arithmetic.hpp"

namespace dsl::detail {
namespace {

/// A strip is as tall as suits the first cache, but no less than a line.
constexpr Index best_strip_bytes = 32 << 10, most_strip_bytes = 2 << 20;

constexpr Index cut_grid_cols = 128;

bool may_cut_both_ways(const Sweep& sweep) {
  return sweep.piece_partials.empty() && !sweep.has_row_results();
}

/// The columns of the panel that the access needs, or 0 if it needs none.
Index panel_width(const StepPlan& step, const Access& access) {
  if (access.operand == none || !access.uses(Coordinate::row) || access.by_id()) return 0;
  const Sweep& sweep = step.sweep();
  const Operand& operand = step.operands[access.operand];
  const bool flipped = access.col == Coordinate::row;
  const Extent down = flipped ? operand.layout.col : operand.layout.row;
  const Extent across = flipped ? operand.layout.row : operand.layout.col;
  Extent cols = flipped ? operand.shape.rows : operand.shape.cols;
  // So that one kernel serves every number of features.
  if (sweep.in_blocks && access.uses(Coordinate::feature)) cols = sweep.widest();
  if (operand.buffer == none || compute_type(operand.dtype) != sweep.dtype ||
      !lies_crosswise(sweep.domain.rows, cols, down, across)) {
    return 0;
  }
  if (access.uses(Coordinate::feature)) return feature_capacity(cols);
  if (sweep.domain.on_pattern()) return 0;
  if (may_cut_both_ways(sweep)) return cut_grid_cols;
  // Not the exact width, so that one kernel serves all.
  return cols <= grid_piece_length ? grid_piece_length : 0;
}

}  // namespace

bool lies_crosswise(Extent rows, Extent cols, Extent row_stride, Extent col_stride) {
  constexpr Index least_extent = 16;
  return row_stride == 1 && rows >= least_extent && cols >= least_extent &&
         (col_stride >= least_extent || col_stride <= -least_extent);
}

Strips strips_of(const StepPlan& step) {
  const Sweep& sweep = step.sweep();
  const Index line = cache_line / size_of(sweep.dtype);
  Strips strips;
  Index row_bytes = 0;
  const auto consider = [&](const Access& access) {
    if (std::ranges::count(strips.panels, access, &Panel::access) > 0) return;
    const Index width = panel_width(step, access), bytes = width * size_of(sweep.dtype);
    if (width == 0 || (row_bytes + bytes) * line > most_strip_bytes) return;
    // An odd number of lines, so that the rows start in different sets of the cache.
    strips.panels.push_back({access, (ceil_div(width, line) | 1) * line});
    row_bytes += bytes;
    if (!access.uses(Coordinate::feature) && may_cut_both_ways(sweep)) strips.cols = width;
  };
  for (const Store& store : sweep.stores) consider(store.access);
  for (const Value& value : sweep.values) consider(value.access);
  if (row_bytes > 0) strips.rows = std::max<Index>(best_strip_bytes / row_bytes / line, 1) * line;
  for (const Panel& panel : strips.panels)
    strips.bytes += strips.rows * panel.pitch * size_of(sweep.dtype);
  return strips;
}

}  // namespace dsl::detail
