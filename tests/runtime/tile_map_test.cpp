// The tiles that a mask is found to occupy hold its entries, and no others.
#include "runtime/patterns/tile_map.hpp"

#include <gtest/gtest.h>

#include <dsl/dsl.hpp>

#include "fixtures/bands.hpp"
#include "fixtures/random.hpp"
#include "fixtures/tensors.hpp"

namespace sparsefuse_test {
namespace {

oracle::Reference entries_in_tiles(const dsl::detail::Pattern& mask, dsl::detail::TileSize size) {
  namespace prelude = dsl::detail::prelude;
  const auto map = tile_map_of(mask, size);
  const prelude::TileDomain domain{1,
                                   mask.rows(),
                                   mask.cols(),
                                   map->strips.as<long>(),
                                   map->runs.as<prelude::TileRun>(),
                                   map->words.as<unsigned long long>()};
  oracle::Reference counts(oracle::Form::sparse, {1, mask.rows(), mask.cols()}, 0);
  for (Index i = 0; i < mask.rows(); ++i) {
    for_tiles(domain, i / size.rows, size.cols,
              [&](long first, int cols, const unsigned long long* words) {
                for (int c = 0; c < cols; ++c) {
                  oracle::Cell& cell = counts.at(0, i, first + c);
                  if (words == nullptr || (words[c] >> i % size.rows & 1) != 0)
                    cell = oracle::exactly(cell.value + 1);
                }
              });
  }
  return counts;
}

TEST(TileMap, HasEachEntryOnce) {
  Dice dice(1);
  for (int draw = 0; draw < 12; ++draw) {
    oracle::Reference ones(oracle::Form::sparse, {1, dice.between(1, 140), dice.between(1, 300)},
                           0);
    const Index height = dice.pick<Index>({1, 32, 64}), width = dice.between(1, 120);
    const double holes = dice.pick({0.0, 0.001, 0.5, 0.99});
    oracle::for_each_position(ones.shape, [&](Index, Index i, Index j) {
      if ((i / height + j / width) % 3 != 1 && !dice.chance(holes))
        ones.at(0, i, j) = oracle::exactly(1);
    });
    const auto mask = make_tensor<dsl::Sparse<float>>(ones, dsl::cpu());
    for (const dsl::detail::TileSize size : {dsl::detail::cpu_tile_size, {64, 32, 32}})
      EXPECT_TRUE(matches(entries_in_tiles(pattern_in(mask), size), ones)) << "in draw " << draw;
  }
}

TEST(TileMap, OfABandIsAFewRunsForEachStrip) {
  constexpr Index n = 20'000;
  const auto causal = dsl::detail::Internals::term(dsl::band<float>(n, n, n, 0))->array.pattern;
  EXPECT_LT(tile_map_of(*causal, dsl::detail::cpu_tile_size)->bytes(), 4 * n);
  EXPECT_FALSE(causal->has_host_columns());
}

}  // namespace
}  // namespace sparsefuse_test
