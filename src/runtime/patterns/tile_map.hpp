// Which tiles a mask occupies, and which of those it fills.
#pragma once

#include <memory>

#include "codegen/prelude/tiles/tile_abi.hpp"
#include "runtime/patterns/pattern.hpp"

namespace dsl::detail {

/// A tile starts at any occupied column. It ends after `cols`, or before so many empty ones. Those
/// of a mask that a GPU stores end at each multiple of `cols` instead.
struct TileSize {
  int rows, cols, least_gap;
};

inline constexpr TileSize cpu_tile_size{prelude::strip_rows, prelude::tile_cols, 8};

/// The arrays of a `prelude::TileDomain`, as 64-bit words.
struct TileMap {
  Index bytes() const { return strips.bytes() + runs.bytes() + words.bytes(); }

  IndexArray strips, runs, words;
};

/// It is remembered while the pattern lives, and does not list the columns of a band.
std::shared_ptr<const TileMap> tile_map_of(const Pattern& mask, TileSize size);

/// The first column of each row of a band, in the pattern's width.
std::shared_ptr<const IndexArray> first_columns_of(const Pattern& band, Device device);

inline constexpr Index sampled_strips = 16;

/// Whether the tiles that it occupies are full enough to beat going through its entries.
bool suits_tiles(const Pattern& mask);

}  // namespace dsl::detail
