// Products of bands and grids, whose rows repeat one another.
#include "runtime/patterns/shifted_rows.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/bands.hpp"

namespace sparsefuse_test {
namespace {

TEST(ShiftedRows, AreThoseWhoseOwnAndNamedRowsAllShift) {
  // Column 4 is missing, which breaks the run at rows 3, 4 and 5.
  const auto band = broken_band<float>(8, 9, {0, 1}, 5), identity = dsl::Sparse<float>::identity(8);
  EXPECT_EQ(*dsl::detail::shifted_rows(pattern_in(identity), pattern_in(band)),
            (dsl::detail::RowMarks{0, 1, 1, 0, 0, 0, 1, 1}));
}

/// A run is cut where a chunk of rows ends, so only a tall matrix has long ones.
TEST(ShiftedRows, GiveTheBitsThatAnyOtherRowDoes) {
  constexpr Index n = 30'000;
  const auto check = []<class T>(T) {
    const auto A = broken_band<T>(n, n + 9, {-40, -1, 0, 2, 7}, 101),
               B = broken_band<T>(n + 9, n - 5, {-3, 0, 1, 40}, 997);
    const auto marks = dsl::detail::shifted_rows(pattern_in(A), pattern_in(B));
    ASSERT_GT(std::ranges::count(*marks, 1), n * 3 / 4);
    const auto spread = dsl::Matrix<T>::random(B.nnz(), 2, 1);
    const dsl::Coo<T> a = A.to_coo(), b = dsl::eval(B.with_values(spread.col(1))).to_coo();

    std::map<std::pair<Index, Index>, double> sums;
    for (std::size_t e = 0; e < a.values.size(); ++e) {
      const auto [first, last] = std::ranges::equal_range(b.rows, a.cols[e]);
      for (auto f = first - b.rows.begin(); f < last - b.rows.begin(); ++f)
        sums[{a.rows[e], b.cols[f]}] += double{a.values[e]} * b.values[f];
    }
    dsl::Coo<T> expected;
    for (const auto& [position, sum] : sums) {
      expected.rows.push_back(position.first);
      expected.cols.push_back(position.second);
      expected.values.push_back(static_cast<T>(sum));
    }
    const dsl::Coo<T> product = dsl::eval(A * B.with_values(spread.col(1))).to_coo();
    EXPECT_TRUE(product.rows == expected.rows && product.cols == expected.cols);
    EXPECT_TRUE(product.values == expected.values);
  };
  check(float{});
  check(double{});
}

}  // namespace
}  // namespace sparsefuse_test
