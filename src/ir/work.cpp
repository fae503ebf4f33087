#include "ir/work.hpp"

#include <algorithm>

#include "graph/sizes/shapes.hpp"
#include "ir/panels.hpp"

namespace dsl::detail {

bool takes_regular_runs(const Sweep& sweep) {
  const auto has_features = [](const auto& of) { return of.span.level == Level::features; };
  return sweep.domain.on_pattern() && sweep.column_sums.empty() &&
         std::ranges::none_of(sweep.stores, has_features) &&
         std::ranges::none_of(sweep.values, [&](const Value& value) {
           return has_features(value) || value.level == Level::features ||
                  value.level == Level::gathered || value.access.by_id();
         });
}

WorkCounts grid_pieces(Index rows, Index cols) {
  if (cols <= grid_piece_length) return {};
  return {0, rows, saturating_product(rows, ceil_div(cols, grid_piece_length))};
}

GridWork grid_work(const StepPlan& step, Index entries) {
  // Each tile has a partial for each summed column, so such tiles must not be too thin.
  constexpr Index rows_for_column_sums = 128;

  const Sweep& sweep = step.sweep();
  const Domain& domain = sweep.domain;
  const Index cols = domain.entries == Domain::Entries::values ? entries : Index(domain.cols);
  const Strips strips = strips_of(step);
  GridWork work{.cols = cols, .cols_per_tile = strips.cols > 0 ? strips.cols : cols, .counts = {}};
  if (work.cols_per_tile > grid_piece_length) {
    work.pieces_per_row = ceil_div(cols, grid_piece_length);
    work.counts = grid_pieces(domain.rows, cols);
    return work;
  }
  const Index width = std::max({work.cols_per_tile, sweep.widest(), Index{16}});
  Index rows =
      std::max(grid_piece_length / width, sweep.column_sums.empty() ? 1 : rows_for_column_sums);
  // Each tile packs, or sums into, a whole small matrix.
  if (sweep.has_dense_product()) rows = std::clamp<Index>(domain.rows / 1024 * 16, 128, 4096);
  work.rows_per_tile = ceil_div(rows, strips.rows) * strips.rows;
  if (strips.cols > 0) work.tiles_across = ceil_div(cols, strips.cols);
  work.counts.tiles =
      saturating_product(ceil_div(domain.rows, work.rows_per_tile), work.tiles_across);
  return work;
}

WorkCounts work_counts(const StepPlan& step, const PatternSize& pattern) {
  if (step.sweep().domain.on_pattern()) return pattern.work;
  return grid_work(step, pattern.entries).counts;
}

Index packed_block_bytes(const StepPlan& step, int place) {
  const Operand& operand = step.operands[place];
  const Shape block{operand.shape.batch, operand.shape.rows,
                    std::min<Index>(operand.shape.cols, step.sweep().widest())};
  return in_whole_lines(saturating_product(element_count(block), size_of(operand.dtype)));
}

Index packed_bytes(const StepPlan& step) {
  Index bytes = 0;
  for (const int place : step.sweep().packed)
    bytes = saturating_sum(bytes, packed_block_bytes(step, place));
  return bytes;
}

PartialCounts partial_counts(const Sweep& sweep, const WorkCounts& counts) {
  const auto numbers = [&](Index records, const std::vector<Partial>& partials) {
    return saturating_product(saturating_product(records, record_width(partials)),
                              sweep.domain.batch);
  };
  // A long row has a record for its merged result, and counts as a tile of its own.
  return {numbers(saturating_sum(counts.pieces, counts.long_rows), sweep.piece_partials),
          numbers(counts.tiles + counts.long_rows, sweep.tile_partials)};
}

}  // namespace dsl::detail
