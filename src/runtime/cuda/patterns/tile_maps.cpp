// The tiles that a mask on a GPU occupies. They lie on a grid, so that each is found by itself.
#include "codegen/prelude/patterns/tile_map_kernels.hpp"
#include "codegen/prelude_text.hpp"
#include "runtime/cuda/fixed_kernels.hpp"
#include "runtime/cuda/patterns/gpu_patterns.hpp"
#include "runtime/cuda/patterns/grouped_positions.hpp"
#include "runtime/cuda/patterns/scan_and_sort.hpp"

namespace dsl::detail {
namespace {

using TileMapKernels = ItemKernels<prelude_text::tile_map_kernels, prelude::MarkTileEntries,
                                   prelude::FindTiles, prelude::SetTileBits, prelude::ListTileRuns,
                                   prelude::SampleStrips, prelude::ListBandStarts>;

/// A row for each strip, and an entry for each of its tiles.
PatternPtr occupied_tiles(const IndexWork& work, const prelude::TiledMask& tiled, Index cols) {
  const Index entries = tiled.mask.entries;
  const IndexArray marks = work.allocate_up_to(entries + 1, entries);
  TileMapKernels::for_each(work.queue, entries, prelude::MarkTileEntries{tiled, work(marks)});
  const Readback<Index> total(work.queue);
  exclusive_scan(work, marks, entries, total.on_gpu());
  const Index count = total.read();

  GpuPatternBuilder builder(work.queue, {ceil_div(tiled.mask.rows, tiled.tile_height),
                                         ceil_div(cols, tiled.tile_width), true});
  const IndexArray strips = work.allocate_up_to(count, builder.request.rows);
  const IndexArray places = work.allocate_up_to(count, builder.request.cols);
  TileMapKernels::for_each(work.queue, entries,
                           prelude::FindTiles{tiled, work(marks), work(strips), work(places)});
  return group_positions(builder, work(strips), work(places), count).pattern;
}

}  // namespace

TileMap GpuPatterns::tile_map(const Pattern& mask, TileSize size) const {
  constexpr Index words_of_run = sizeof(prelude::TileRun) / sizeof(long);
  const IndexWork work(queue_);
  const prelude::TiledMask tiled{work(mask), size.rows, size.cols};
  const PatternPtr tiles = occupied_tiles(work, tiled, mask.cols());
  const TileMap map{tiles->stored_offsets(), work.allocate(tiles->entries() * words_of_run, true),
                    work.allocate(tiles->entries() * size.cols, true, Contents::zeros)};
  auto* const words = map.words.writable<unsigned long long>();
  TileMapKernels::for_each(queue_, mask.entries(),
                           prelude::SetTileBits{tiled, work(*tiles), words});
  TileMapKernels::for_each(
      queue_, tiles->entries(),
      prelude::ListTileRuns{tiled, work(*tiles), words, map.runs.writable<long>()});
  return map;
}

double GpuPatterns::tile_elements_per_entry(const Pattern& mask, TileSize size) const {
  constexpr Index most_threads_per_strip = 8192;
  const Index threads =
      std::min(saturating_product(size.rows, mask.longest_row()), most_threads_per_strip);
  const Readback<std::array<prelude::StripSample, sampled_strips>> samples(queue_);
  TileMapKernels::for_each(queue_, sampled_strips * threads,
                           prelude::SampleStrips{IndexWork(queue_)(mask), size.rows, size.least_gap,
                                                 sampled_strips, threads, samples->data()});
  double sum = 0;
  for (const auto& [rows, entries, cols] : samples.read())
    sum += static_cast<double>(rows * cols) / static_cast<double>(entries);
  return sum / sampled_strips;
}

void GpuPatterns::list_first_columns(const Band& band, const IndexArray& columns) const {
  const IndexWork work(queue_);
  TileMapKernels::for_each(queue_, band.rows,
                           prelude::ListBandStarts{work.band(band), work(columns)});
}

}  // namespace dsl::detail
