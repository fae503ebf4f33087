// How a pattern's rows are dealt into work items.
#include <gtest/gtest.h>

#include <algorithm>
#include <dsl/dsl.hpp>
#include <numeric>
#include <vector>

#include "fixtures/random.hpp"
#include "runtime/patterns/pattern.hpp"

namespace sparsefuse_test {
namespace {

struct PatternTiling : testing::Test {
  static constexpr Index piece = dsl::detail::pattern_piece_length;
  static constexpr Index tile_weight = dsl::detail::pattern_tile_weight;

  static dsl::detail::PatternPtr pattern_with(const std::vector<Index>& lengths) {
    std::vector<Index> offsets = {0}, columns;
    for (const Index length : lengths) {
      columns.resize(columns.size() + length);
      std::iota(columns.end() - length, columns.end(), 0);
      offsets.push_back(std::ssize(columns));
    }
    const auto matrix = dsl::Sparse<float>::from_csr(std::ssize(lengths), 4 * piece, offsets,
                                                     columns, std::vector<float>(columns.size()));
    return dsl::detail::Internals::term(matrix)->array.pattern;
  }

  static void expect_every_row_once(const std::vector<Index>& lengths) {
    const dsl::detail::PatternPtr pattern = pattern_with(lengths);
    const dsl::detail::Tiling& tiling = pattern->tiling();
    std::vector<int> visits(lengths.size());
    for (const auto& tile : tiling.tiles) {
      ASSERT_LT(tile.first, tile.last);
      EXPECT_LE(tile.last - tile.first + pattern->begin(tile.last) - pattern->begin(tile.first),
                tile_weight + piece);
      for (Index row = tile.first; row < tile.last; ++row) {
        ++visits.at(row);
        EXPECT_LE(lengths[row], piece) << "a kernel's row buffers hold no more";
      }
    }
    for (const auto& long_row : tiling.long_rows) {
      ++visits.at(long_row.row);
      Index next = pattern->begin(long_row.row);
      for (Index index = long_row.first_piece; index < long_row.last_piece; ++index) {
        const auto each = pattern->piece(index);
        EXPECT_EQ(tiling.long_rows.at(each.long_row).row, long_row.row);
        EXPECT_EQ(each.first_entry, next);
        next = std::min(next + piece, pattern->end(long_row.row));
        EXPECT_EQ(each.last_entry, next);
      }
      EXPECT_EQ(next, pattern->end(long_row.row));
    }
    EXPECT_EQ(visits, std::vector<int>(lengths.size(), 1));
  }
};

TEST_F(PatternTiling, CoversEveryRowOnceAtTheEdges) {
  expect_every_row_once({});
  expect_every_row_once({0});
  expect_every_row_once({piece + 1});
  expect_every_row_once({3 * piece, piece + 1, 0, piece, piece - 1, 4 * piece});
  expect_every_row_once(std::vector<Index>(5 * tile_weight, 0));
}

TEST_F(PatternTiling, CoversEveryRowOnceOfSkewedPatterns) {
  Dice dice(1);
  for (int draw = 0; draw < 10; ++draw) {
    std::vector<Index> lengths(dice.between(1, 500));
    for (Index& length : lengths) length = dice.below(dice.chance(0.02) ? 4 * piece : 20);
    expect_every_row_once(lengths);
  }
}

TEST_F(PatternTiling, SplitsOnlyRowsLongerThanAPiece) {
  const auto counts = pattern_with({piece, piece + 1, 2 * piece, 2 * piece + 1})->tiling().counts();
  EXPECT_EQ(counts.tiles, 1);
  EXPECT_EQ(counts.long_rows, 3);
  EXPECT_EQ(counts.pieces, 2 + 2 + 3);
}

TEST_F(PatternTiling, GathersShortRowsIntoFewTiles) {
  EXPECT_EQ(pattern_with(std::vector<Index>(tile_weight, 3))->tiling().counts().tiles, 4);
}

}  // namespace
}  // namespace sparsefuse_test
