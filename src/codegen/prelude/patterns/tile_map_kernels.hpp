// Kernels that find the tiles which a mask occupies. See runtime/patterns/tile_map.hpp.
#pragma once

#include "codegen/prelude/patterns/index_abi.hpp"

namespace dsl::detail::prelude {

struct TiledMask {
  GpuCsr mask;
  long tile_height, tile_width;
};

// A row's first entry in each tile stands for the others.
struct MarkTileEntries {
  void operator()(long entry) const {
    const bool follows =
        entry > of.mask.offsets[of.mask.row_of(entry)] &&
        of.mask.columns[entry] / of.tile_width == of.mask.columns[entry - 1] / of.tile_width;
    marks.set(entry, follows ? 0 : 1);
  }

  TiledMask of;
  GpuIndices marks;
};

struct FindTiles {
  void operator()(long entry) const {
    const long at = marks_before[entry];
    if (marks_before[entry + 1] == at) return;
    strips.set(at, of.mask.row_of(entry) / of.tile_height);
    places.set(at, of.mask.columns[entry] / of.tile_width);
  }

  TiledMask of;
  GpuIndices marks_before, strips, places;
};

struct SetTileBits {
  void operator()(long entry) const {
    const long row = of.mask.row_of(entry), col = of.mask.columns[entry];
    const long tile = tiles.lower_bound(row / of.tile_height, col / of.tile_width);
    set_bits_atomically(words + tile * of.tile_width + col % of.tile_width,
                        1ULL << row % of.tile_height);
  }

  TiledMask of;
  GpuCsr tiles;
  unsigned long long* words;
};

// A tile's run leaves out the empty columns at its ends.
struct ListTileRuns {
  void operator()(long tile) const {
    const long top = tiles.row_of(tile) * of.tile_height;
    const unsigned long long all = ~0ULL >> (64 - smaller_of(of.tile_height, of.mask.rows - top));
    const unsigned long long* const own = words + tile * of.tile_width;
    long first = of.tile_width, last = 0, full = 0;
    for (long col = 0; col < of.tile_width; ++col) {
      if (own[col] != 0) first = smaller_of(first, col), last = col + 1;
      if (own[col] == all) ++full;
    }
    const long left = tiles.columns[tile] * of.tile_width;
    long* const run = runs + 3 * tile;
    run[0] = left + first;
    run[1] = left + last;
    run[2] = full == last - first ? -1 : tile * of.tile_width + first;
  }

  TiledMask of;
  GpuCsr tiles;
  const unsigned long long* words;
  long* runs;  // the words of each `TileRun`
};

struct StripSample {
  long rows, entries, cols;
};

// Of the strips that hold some evenly spaced entries: how many columns their tiles would span.
struct SampleStrips {
  void operator()(long item) const {
    const long sample = item / threads, thread = item % threads;
    const long top = mask.row_of(mask.entries / (2 * samples) * (2 * sample + 1)) / height * height;
    const long bottom = smaller_of(top + height, mask.rows);
    const long first = mask.offsets[top], last = mask.offsets[bottom];
    long cols = 0;
    for (long entry = first + thread; entry < last; entry += threads)
      cols += columns_added(entry, top, bottom);
    if (cols > 0) add_atomically(&found[sample].cols, cols);
    if (thread == 0) found[sample].rows = bottom - top, found[sample].entries = last - first;
  }

  // The highest entry of a column adds that, and a short gap to its left.
  long columns_added(long entry, long top, long bottom) const {
    const long col = mask.columns[entry];
    for (long row = mask.offsets.lower_bound(top, bottom, entry + 1) - 2; row >= top; --row) {
      if (mask.find(row, col) >= 0) return 0;
    }
    long step = largest_index;
    for (long row = top; row < bottom; ++row) {
      const long next = mask.lower_bound(row, col);
      if (next > mask.offsets[row]) step = smaller_of(step, col - mask.columns[next - 1]);
    }
    return step <= least_gap ? step : 1;
  }

  GpuCsr mask;
  long height, least_gap, samples, threads;
  StripSample* found;
};

struct ListBandStarts {
  void operator()(long row) const { starts.set(row, band.first(row)); }

  GpuBand band;
  GpuIndices starts;
};

}  // namespace dsl::detail::prelude
