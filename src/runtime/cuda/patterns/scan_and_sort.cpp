#include "runtime/cuda/patterns/scan_and_sort.hpp"

#include <algorithm>
#include <bit>

#include "codegen/prelude/gpu_abi.hpp"
#include "codegen/prelude_text.hpp"
#include "runtime/cuda/fixed_kernels.hpp"
#include "runtime/cuda/patterns/array_kernels.hpp"

namespace dsl::detail {
namespace {

using ScanKernels = ItemKernels<prelude_text::gpu_scan_and_sort, prelude::ScanTiles,
                                prelude::MeasureLines, prelude::SortPass>;

/// A multiple of `shortest`, of which at most `most_tiles` cover the items.
Index tile_length_for(Index items, Index shortest, Index most_tiles) {
  return std::max<Index>(ceil_div(items, shortest * most_tiles), 1) * shortest;
}

Index threads_in_whole_blocks(Index threads) {
  return ceil_div(threads, prelude::threads_per_block) * prelude::threads_per_block;
}

}  // namespace

void exclusive_scan(const IndexWork& work, const IndexArray& values, Index count, Index* total) {
  const Index tile_length = tile_length_for(count, 2048, 1024);
  const Index tiles = std::max<Index>(ceil_div(count, tile_length), 1);
  prelude::ScanTiles scan{work(values), count, tile_length, nullptr, 1, total};
  IndexArray tile_sums;
  if (tiles > 1) {
    tile_sums = work.allocate(tiles, true);
    scan.tile_sums = tile_sums.writable<Index>();
    ScanKernels::for_each(work.queue, tiles * prelude::threads_per_block, scan);
  }
  scan.only_sums = 0;
  ScanKernels::for_each(work.queue, tiles * prelude::threads_per_block, scan);
}

void measure_lines(const IndexWork& work, const IndexArray& lengths, Index lines,
                   LineLengths* into) {
  constexpr Index lines_per_thread = 8, most_threads = Index{1} << 17;
  const Index threads =
      threads_in_whole_blocks(std::min(ceil_div(lines, lines_per_thread), most_threads));
  ScanKernels::for_each(work.queue, threads,
                        prelude::MeasureLines{work(lengths), lines, threads, gpu_piece_length,
                                              &into->longest, &into->long_lines, &into->pieces});
}

LineLengths read_row_lengths(const IndexWork& work, const IndexArray& offsets, Index rows,
                             Index entries) {
  if (entries == 0) return {};
  const IndexArray lengths = work.allocate(rows, offsets.wide());
  ArrayKernels::for_each(work.queue, rows, prelude::ListLengths{work(offsets), work(lengths)});
  const Readback<LineLengths> measured(work.queue);
  measure_lines(work, lengths, rows, measured.on_gpu());
  return measured.read();
}

SortedKeys sort_by_key(const IndexWork& work, prelude::GpuIndices keys, Index count, Index extent,
                       prelude::GpuIndices order) {
  const auto largest_key = static_cast<std::uint64_t>(std::max<Index>(extent - 1, 1));
  const auto key_bits = static_cast<Index>(std::bit_width(largest_key));
  const Index passes = ceil_div(key_bits, prelude::most_digit_bits);
  const Index bits = ceil_div(key_bits, passes);
  const Index tile_length = tile_length_for(count, 256, 8192), tiles = ceil_div(count, tile_length);
  const Index threads = threads_in_whole_blocks(32 * tiles);
  const bool wide_order = order.data != nullptr ? order.wide != 0 : needs_wide_indices(0, count);
  const IndexArray places = work.allocate_up_to((tiles << bits) + 1, count);

  SortedKeys sorted;
  for (Index shift = 0; shift < key_bits; shift += bits) {
    SortedKeys next{work.allocate(count, needs_wide_indices(extent, 0)),
                    work.allocate(count, wide_order)};
    if (count == 0) return next;
    prelude::SortPass pass{keys,
                           order,
                           work(next.keys),
                           work(next.order),
                           work(places),
                           count,
                           tile_length,
                           tiles,
                           shift,
                           bits,
                           1};
    ScanKernels::for_each(work.queue, threads, pass);
    exclusive_scan(work, places, tiles << bits);
    pass.only_counts = 0;
    ScanKernels::for_each(work.queue, threads, pass);
    keys = pass.sorted_keys, order = pass.sorted_order;
    sorted = std::move(next);
  }
  return sorted;
}

}  // namespace dsl::detail
