#include "runtime/cuda/pattern_items.hpp"

#include <algorithm>
#include <bit>

#include "runtime/cuda/patterns/array_kernels.hpp"
#include "runtime/cuda/patterns/gpu_indices.hpp"
#include "runtime/cuda/patterns/scan_and_sort.hpp"

namespace dsl::detail {
namespace {

using prelude::GpuPiece;

/// A warp, and a block, lasts as long as its longest row, so rows of like length go together, and
/// the longest start first. Within a power of two they keep their order, and so their locality.
/// The rows that are cut come last.
void order_rows(const IndexWork& work, const Pattern& pattern, long* order) {
  constexpr Index cut_class = std::bit_width(std::uint64_t{gpu_piece_length}) + 1;
  const Index rows = pattern.rows();
  const IndexArray classes = work.allocate(rows, false);
  ArrayKernels::for_each(
      work.queue, rows,
      prelude::ClassifyRows{work.offsets(pattern), work(classes), gpu_piece_length, cut_class});
  const SortedKeys sorted = sort_by_key(work, work(classes), rows, cut_class + 1);
  ArrayKernels::for_each(work.queue, rows,
                         prelude::GatherIndices{work(sorted.order), {}, {order, 1}, 0});
}

void cut_long_rows(const IndexWork& work, const Pattern& pattern, const long* rows,
                   GpuPiece* table) {
  const auto [longest, long_rows, pieces] = pattern.row_lengths();
  if (long_rows == 0) return;
  const IndexArray firsts = work.allocate(long_rows + 1, true);
  ArrayKernels::for_each(work.queue, long_rows,
                         prelude::CountPieces{work(pattern), rows, gpu_piece_length, work(firsts)});
  exclusive_scan(work, firsts, long_rows);
  ArrayKernels::for_each(work.queue, pieces + long_rows,
                         prelude::ListPieces{work(pattern), rows, work(firsts), long_rows, pieces,
                                             gpu_piece_length, table});
}

/// Rows that are all alike need no table.
bool is_regular(const Pattern& pattern) {
  constexpr Index tolerated_factor = 2, short_row = 8;
  const Index typical = std::max(ceil_div(pattern.entries(), pattern.rows()), short_row);
  return pattern.longest_row() <= std::min(tolerated_factor * typical, gpu_piece_length);
}

}  // namespace

prelude::GpuWork work_on(const GpuQueue& queue, const Pattern& pattern) {
  prelude::GpuWork work = {};
  work.offsets = offsets_of(queue, pattern);
  work.columns = columns_of(queue, pattern);
  if (is_regular(pattern)) return work;
  const WorkCounts counts = pattern.size().gpu_work;
  const auto* const order =
      static_cast<const long*>(pattern.gpu_items.on(queue.context.ordinal(), [&] {
        constexpr Index words_of_piece = sizeof(GpuPiece) / sizeof(long);
        const IndexWork making(queue);
        const IndexArray tables = making.allocate(
            pattern.rows() + (counts.pieces + counts.long_rows) * words_of_piece, true);
        auto* const rows = tables.writable<long>();
        order_rows(making, pattern, rows);
        cut_long_rows(making, pattern, rows + counts.tiles,
                      reinterpret_cast<GpuPiece*>(rows + pattern.rows()));
        return tables.memory();
      }));
  work.pieces = counts.pieces;
  if (counts.pieces > 0)
    work.piece_table = reinterpret_cast<const GpuPiece*>(order + pattern.rows());
  if (counts.tiles > 0) work.row_order = order;
  return work;
}

}  // namespace dsl::detail
