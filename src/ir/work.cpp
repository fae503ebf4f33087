#include "ir/work.hpp"

#include <algorithm>

#include "graph/shapes.hpp"

namespace dsl::detail {

bool takes_regular_runs(const Sweep& sweep) {
  const auto has_lanes = [](const auto& of) { return of.span.level == Level::lanes; };
  return sweep.domain.on_pattern() && sweep.column_sums.empty() &&
         std::ranges::none_of(sweep.stores, has_lanes) &&
         std::ranges::none_of(sweep.values, [&](const Value& value) {
           return has_lanes(value) || value.level == Level::lanes || value.level == Level::gathered;
         });
}

GridWork grid_work(const Sweep& sweep, Index entries) {
  // Each tile has a partial for each summed column, so such tiles must not be too thin.
  constexpr Index rows_for_column_sums = 128;

  const Domain& domain = sweep.domain;
  GridWork work{.cols = domain.entries == Domain::Entries::values ? entries : domain.cols,
                .counts = {}};
  if (work.cols > grid_piece_length) {
    work.pieces_per_row = ceil_div(work.cols, grid_piece_length);
    work.counts = {0, domain.rows, saturating_product(domain.rows, work.pieces_per_row)};
    return work;
  }
  const Index width = std::max({work.cols, sweep.widest(), Index{16}});
  work.rows_per_tile =
      std::max(grid_piece_length / width, sweep.column_sums.empty() ? 1 : rows_for_column_sums);
  work.counts.tiles = ceil_div(domain.rows, work.rows_per_tile);
  return work;
}

WorkCounts work_counts(const Sweep& sweep, const PatternSize& pattern) {
  if (sweep.domain.on_pattern()) return pattern.work;
  return grid_work(sweep, pattern.entries).counts;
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
