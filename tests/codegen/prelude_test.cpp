// The kernels' prelude against plain loops. Including it here also gets it linted.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "codegen/prelude/products.hpp"
#include "codegen/prelude/reductions.hpp"
#include "codegen/prelude/row_runs.hpp"
#include "fixtures/random.hpp"

namespace sparsefuse_test {
namespace {

namespace prelude = dsl::detail::prelude;

/// Small integers, whose sums are exact in any order.
template <class T>
std::vector<T> small_integers(long count, Dice& dice, Index low = -9, Index high = 9) {
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(dice.between(low, high));
  return values;
}

template <class T, long K, long Least = K, long Most = K>
void check_product_blocks(long count) {
  const prelude::Features<Least, Most> features{K};
  SCOPED_TRACE(testing::Message() << count << " entries of width " << K);
  Dice dice(count);
  const auto row = small_integers<T>(K, dice), weights = small_integers<T>(count, dice);
  const auto rows = small_integers<T>(count * K, dice);
  std::vector<T> dots(count), sums(K);
  for (long e = 0; e < count; ++e) {
    for (long c = 0; c < K; ++c) {
      dots[e] += row[c] * rows[e * K + c];
      sums[c] += weights[e] * rows[e * K + c];
    }
  }

  const auto gathered = [&](long e, long c, auto lanes) { return lanes.load(&rows[e * K + c]); };
  prelude::RowBuffer<T, 300> out{};
  prelude::dots(features, out.at, count, row.data(), gathered);
  EXPECT_EQ(std::vector<T>(out.at, out.at + count), dots);
  prelude::accumulate<prelude::Sum>(
      features, out.at, count, [&](long e) { return weights[e]; }, gathered);
  EXPECT_EQ(std::vector<T>(out.at, out.at + K), sums);
}

/// Reduces with each of the three loops, which must agree.
template <class Op, class T>
void expect_reduces_to(const std::vector<T>& values, T expected) {
  const long count = std::ssize(values);
  std::array<prelude::Reducer<T, Op>, 3> reducers;
  const auto into = [&](int which) {
    return [&, which](long at, auto lanes) { reducers[which].add(lanes, lanes.load(&values[at])); };
  };
  prelude::for_vectors<T>(count, into(0));
  prelude::for_masked_vectors<T>(count, into(1));
  prelude::for_vectors_then_elements<T>(count, into(2));
  for (const T result : {reducers[0].result(), reducers[1].result(), reducers[2].result(count)}) {
    EXPECT_TRUE(result == expected || (std::isnan(result) && std::isnan(expected)))
        << count << " values gave " << result << ", not " << expected;
  }
}

template <class T>
void check_reduction_blocks(long count) {
  Dice dice(count);
  // Each of one sign, so that a dead lane's zero would win.
  auto positive = small_integers<T>(count, dice, 1, 99);
  const auto negative = small_integers<T>(count, dice, -99, -1);
  expect_reduces_to<prelude::Sum>(positive, std::accumulate(positive.begin(), positive.end(), T{}));
  expect_reduces_to<prelude::Min>(positive, std::ranges::min(positive));
  expect_reduces_to<prelude::Max>(negative, std::ranges::max(negative));
  expect_reduces_to<prelude::Peak>(negative, std::ranges::max(negative));
  constexpr T nan = std::numeric_limits<T>::quiet_NaN();
  positive[dice.below(count)] = nan;
  expect_reduces_to<prelude::Max>(positive, nan);
}

TEST(KernelBlocks, ProductsMatchPlainLoops) {
  for (const long count : {0, 1, 2, 3, 4, 5, 17, 256, 257}) {
    check_product_blocks<float, 1>(count);
    check_product_blocks<float, 32>(count);
    check_product_blocks<float, 3, 1, 8>(count);
    check_product_blocks<float, 71, 65, 128>(count);
    check_product_blocks<float, 40, 1, 64>(count);
    check_product_blocks<double, 19, 17, 32>(count);
  }
}

TEST(KernelBlocks, ReductionsMatchPlainLoops) {
  for (long count = 1; count <= 35; ++count) {
    check_reduction_blocks<float>(count);
    check_reduction_blocks<double>(count);
  }
  expect_reduces_to<prelude::Max, float>({}, -std::numeric_limits<float>::infinity());
}

TEST(KernelBlocks, APieceLeavesItsResultAndLaterTakesTheMergedOne) {
  std::array<float, 2> partials = {};
  const std::array<float, 2> merged = {10, 20};
  prelude::Tile tile{};
  tile.partials = partials.data();
  tile.merged = merged.data();

  EXPECT_EQ(prelude::exchanged(tile, 1, 1, 3.0F), 3) << "a whole row";
  EXPECT_EQ(partials, (std::array<float, 2>{0, 0}));
  tile.phase = 1;
  EXPECT_EQ(prelude::exchanged(tile, 1, 1, 4.0F), 4);
  tile.phase = 2;
  EXPECT_EQ(prelude::exchanged(tile, 1, 1, 5.0F), 20);
  EXPECT_EQ(partials, (std::array<float, 2>{0, 4}));
}

}  // namespace
}  // namespace sparsefuse_test
