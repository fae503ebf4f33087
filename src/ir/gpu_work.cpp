#include "ir/gpu_work.hpp"

#include <algorithm>
#include <bit>

#include "codegen/prelude/gpu_abi.hpp"
#include "graph/sizes/shapes.hpp"

namespace dsl::detail {
namespace {

constexpr Index warp = 32;
constexpr Index widest_load_bytes = 16;

/// Short enough that a million elements fill a large GPU.
constexpr Index flat_piece_length = 512;

/// A larger grid gains nothing: its groups take further items in turn.
constexpr Index most_blocks = Index{1} << 22;

/// Each group leaves a record of its sums over rows, so those sweeps use only this many blocks,
/// which still fill a large GPU, and fewer if the records are wide.
constexpr Index most_summing_blocks = 2048;
constexpr Index most_record_numbers = Index{1} << 20;

Index groups_per_block(const Sweep& sweep) {
  return prelude::threads_per_block / group_size(sweep);
}

}  // namespace

int group_size(const Sweep& sweep) {
  const Domain& domain = sweep.domain;
  const Index widest = sweep.widest();
  if (domain.entries == Domain::Entries::grid || domain.flat) return warp;
  if (widest == 1 && domain.full_rows) return warp;
  const Index runs = ceil_div(widest * size_of(sweep.dtype), widest_load_bytes);
  const Index least = domain.on_pattern() ? 8 : 1;
  return static_cast<int>(std::clamp<Index>(
      static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(runs))), least, warp));
}

void note_whole_runs(Sweep& sweep) {
  constexpr Index least_features_in_runs = 17;
  const Index length = widest_load_bytes / size_of(sweep.dtype);
  for (FeatureCount& count : sweep.feature_counts) {
    if (count.least >= least_features_in_runs && count.value.is_multiple_of(length))
      count.divisor = length;
  }
}

int run_length(const Sweep& sweep, const Span& span) {
  const Index width = span.width;
  const Index divisor = span.count == none ? width : sweep.feature_counts[span.count].divisor;
  Index length = widest_load_bytes / size_of(sweep.dtype);
  while (length > 1 && (divisor % length != 0 || width / length <= group_size(sweep) / 2))
    length /= 2;
  return static_cast<int>(length);
}

Index GpuWorkPlan::blocks_for(const Sweep& sweep, Index items) const {
  const Index in_segment = saturating_product(items, sweep.domain.batch / segments);
  return std::min(ceil_div(in_segment, groups_per_block(sweep)),
                  std::max<Index>(most_blocks / segments, 1));
}

Index blocks_for_threads(Index threads) {
  return std::min(ceil_div(threads, prelude::threads_per_block), most_blocks);
}

Index blocks_for_warps(Index warps) { return blocks_for_threads(saturating_product(warps, warp)); }

Index chunks_of_sum(Axis axis, const Shape& operand, Index results) {
  constexpr Index threads_to_fill_a_gpu = Index{1} << 17, least_terms = 64;
  const Index terms = axis == Axis::column ? operand.rows : operand.batch;
  return std::max<Index>(
      std::min(threads_to_fill_a_gpu / std::max<Index>(results, 1), terms / least_terms), 1);
}

GpuWorkPlan gpu_work(const Sweep& sweep, const PatternSize& pattern) {
  const Domain& domain = sweep.domain;
  GpuWorkPlan plan;
  plan.cols = domain.entries == Domain::Entries::values ? pattern.entries : Index(domain.cols);
  if (domain.flat) {
    plan.piece_length = flat_piece_length;
    plan.counts.tiles = ceil_div(plan.cols, flat_piece_length);
  } else if (domain.on_pattern()) {
    plan.counts = pattern.gpu_work;
  } else {
    plan.piece_length = grid_piece_length;
    plan.counts = grid_pieces(domain.rows, plan.cols);
    plan.counts.tiles = plan.counts.pieces == 0 ? Index(domain.rows) : 0;
  }
  plan.segments = sweep.column_sums.empty() ? 1 : Index(domain.batch);
  plan.segment_blocks =
      plan.blocks_for(sweep, saturating_sum(plan.counts.tiles, plan.counts.pieces));

  const Index width = record_width(sweep.tile_partials);
  if (width > 0) {
    const Index most =
        std::min(most_summing_blocks, most_record_numbers / (width * groups_per_block(sweep)));
    plan.segment_blocks = std::min(plan.segment_blocks, std::max<Index>(most / plan.segments, 1));
    plan.records = saturating_product(plan.segments, plan.segment_blocks * groups_per_block(sweep));
  }
  plan.partials = {saturating_product(saturating_product(plan.counts.pieces, domain.batch),
                                      record_width(sweep.piece_partials)),
                   saturating_product(plan.records, width)};
  return plan;
}

}  // namespace dsl::detail
