// Windows, merges, stacks and index maps on a GPU.
#include "runtime/cuda/patterns/array_kernels.hpp"
#include "runtime/cuda/patterns/derivation_kernels.hpp"
#include "runtime/cuda/patterns/gpu_patterns.hpp"
#include "runtime/cuda/patterns/grouped_positions.hpp"
#include "runtime/cuda/patterns/scan_and_sort.hpp"

namespace dsl::detail {
namespace {

prelude::GpuIndices view_of_map(const IndexWork& work, const IndexMapPtr& map) {
  return map ? work(*map) : prelude::GpuIndices{};
}

/// Those of all the patterns, end to end.
IndexArray joined_columns(const IndexWork& work, std::span<const Pattern* const> patterns) {
  Index count = 0, start = 0;
  for (const Pattern* each : patterns) count += each->entries();
  const IndexArray columns = work.allocate(count, needs_wide_indices(patterns.front()->cols(), 0));
  for (const Pattern* each : patterns) {
    ArrayKernels::for_each(work.queue, each->entries(),
                           prelude::GatherIndices{work.columns(*each), {}, work(columns), start});
    start += each->entries();
  }
  return columns;
}

/// Those of a stack whose parts share no row.
std::optional<PatternMeasures> measures_of_rows_apart(std::span<const PlacedPattern> parts) {
  PatternMeasures all;
  Index bottom = 0;
  for (const auto& [part, row, col] : parts) {
    if (row < bottom) return {};
    bottom = row + part->rows();
    all.entries += part->entries();
    all.rows.longest = std::max(all.rows.longest, part->longest_row());
    all.rows.long_lines += part->row_lengths().long_lines;
    all.rows.pieces += part->row_lengths().pieces;
  }
  return all;
}

}  // namespace

Derived GpuPatterns::window_of(const PatternRequest& request, const Pattern& a, Index top,
                               Index left, const Band& band, bool with_sources) const {
  GpuPatternBuilder builder(queue_, request);
  const IndexWork& work = builder.work;
  const IndexArray starts = work.allocate(request.rows, a.wide());
  const prelude::Window window{work(a), top, left, work.band(band), work(starts)};
  DerivationKernels::for_each(queue_, request.rows,
                              prelude::CountWindow{window, work(builder.offsets)});
  builder.allocate_counted_entries();
  const IndexMapPtr sources =
      with_sources ? new_index_map(builder.entries(), a, request.limit, work.device()) : nullptr;
  DerivationKernels::for_each(
      queue_, builder.entries(),
      prelude::ListWindow{window, builder.csr(), view_of_map(work, sources)});
  return {builder.finished(), {sources}};
}

Derived GpuPatterns::merged(const PatternRequest& request, PatternOp op, const Pattern& a,
                            const Pattern& b, bool with_sources) const {
  GpuPatternBuilder builder(queue_, request);
  const IndexWork& work = builder.work;
  const IndexArray shared = work.allocate(a.entries() + 1, a.wide());
  const prelude::Merging merging{work(a),
                                 work(b),
                                 work(shared),
                                 op != PatternOp::intersect ? 1 : 0,
                                 op == PatternOp::unite ? 1 : 0,
                                 op != PatternOp::subtract ? 1 : 0};
  DerivationKernels::for_each(queue_, a.entries(), prelude::MarkShared{merging});
  exclusive_scan(work, shared, a.entries());
  DerivationKernels::for_each(queue_, request.rows,
                              prelude::CountMerged{merging, work(builder.offsets)});
  const Index entries = builder.check_counted_entries();

  const Pattern* const same = operand_equal_to_merge(request, op, a, b, entries);
  const bool shares_arrays = same != nullptr && same->owned();
  if (!shares_arrays) builder.allocate_entries(entries);
  Derived result{shares_arrays ? same->alias()
                               : builder.finished(same != nullptr ? same->identity() : 0)};
  if (shares_arrays && !with_sources) return result;
  if (with_sources) {
    result.sources = {new_index_map(entries, a, request.limit, work.device()),
                      new_index_map(entries, b, request.limit, work.device())};
  }
  DerivationKernels::for_each(
      queue_, a.entries() + merging.keeps_b * b.entries(),
      prelude::ListMerged{merging, work(builder.columns), view_of_map(work, result.sources[0]),
                          view_of_map(work, result.sources[1])});
  return result;
}

PatternPtr GpuPatterns::united(const PatternRequest& request,
                               std::span<const Pattern* const> terms) const {
  GpuPatternBuilder builder(queue_, request);
  const IndexWork& work = builder.work;
  const IndexArray columns = joined_columns(work, terms);
  const IndexArray rows = work.allocate_up_to(columns.size(), request.rows);
  Index start = 0;
  for (const Pattern* term : terms) {
    ArrayKernels::for_each(queue_, term->entries(),
                           prelude::ListRows{work(*term), work(rows), start});
    start += term->entries();
  }
  return group_positions(builder, work(rows), work(columns), columns.size()).pattern;
}

PatternPtr GpuPatterns::stacked(const PatternRequest& request,
                                std::span<const PlacedPattern> parts) const {
  GpuPatternBuilder builder(queue_, request, Contents::zeros);
  const IndexWork& work = builder.work;
  std::vector<IndexArray> starts;
  std::vector<prelude::StackedPart> placed;
  for (const auto& [part, row, col] : parts) {
    starts.push_back(work.allocate(part->rows(), request.wide));
    placed.push_back({work(*part), row, col, work(starts.back())});
    DerivationKernels::for_each(queue_, part->rows(),
                                prelude::CountPart{placed.back(), work(builder.offsets)});
  }
  if (const std::optional<PatternMeasures> known = measures_of_rows_apart(parts))
    builder.foresee(*known);
  builder.allocate_counted_entries();
  for (const prelude::StackedPart& each : placed)
    DerivationKernels::for_each(queue_, each.part.entries, prelude::ListPart{each, builder.csr()});
  return builder.finished();
}

PatternPtr GpuPatterns::renumbered(const PatternRequest& request, const Pattern& a,
                                   const Pattern& b) const {
  const IndexWork work(queue_, request.limit);
  request.check_entries(a.entries(), work.device());
  const Index count = a.entries() + b.entries();
  const IndexArray used =
      sort_by_key(work, work(joined_columns(work, std::array{&a, &b})), count, a.cols()).keys;
  const IndexArray ranks = work.allocate_up_to(count + 1, count);
  const prelude::SortedPositions among{{}, work(used), count, work(ranks)};
  DerivationKernels::for_each(queue_, count, prelude::MarkDistinct{among});
  exclusive_scan(work, ranks, count);

  const IndexArray columns = request.new_columns(a.entries(), work.device());
  DerivationKernels::for_each(queue_, a.entries(),
                              prelude::RankColumns{work.columns(a), among, work(columns)});
  return std::make_shared<const Pattern>(
      request.rows, request.cols, gathered(work, work.offsets(a), {}, a.rows() + 1, request.wide),
      columns, a.measures());
}

IndexMapPtr GpuPatterns::index_map(const IndexMapFormula& formula, const Pattern& from,
                                   const Pattern& to, const MemoryLimit& limit) const {
  const IndexWork work(queue_, limit);
  IndexMapPtr map = new_index_map(to.entries(), from, limit, work.device());
  if (formula.of_list) {
    ArrayKernels::for_each(
        queue_, to.entries(),
        prelude::GatherIndices{work.columns(from), work.columns(to), work(*map), 0});
  } else {
    DerivationKernels::for_each(queue_, to.entries(),
                                prelude::MapEntries{work(from), work(to), formula.row, formula.col,
                                                    formula.transposed ? 1 : 0, work(*map)});
  }
  return map;
}

}  // namespace dsl::detail
