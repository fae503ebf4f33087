// One schedule serves every size of a class, and gives each its own right result.
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

/// They are symbols of one class, and leave the same remainder by a GPU's widest load.
constexpr std::array sizes_of_one_class = {Index{2104}, Index{2552}, Index{2312}};

struct SymbolicSizes : BackendTest {
  /// Calls `check(n)` for each size. Only the first may plan.
  template <class Check>
  static void expect_one_plan(const Check& check) {
    for (const Index n : sizes_of_one_class) {
      SCOPED_TRACE(n);
      const std::int64_t before = dsl::stats().plans_built;
      check(n);
      if (n != sizes_of_one_class.front()) {
        EXPECT_EQ(dsl::stats().plans_built, before);
      }
    }
  }

  /// On a sparse n x 12 matrix, a dense n x 5 one and a dense 12 x 5 one.
  template <class Formula>
  static void expect_one_plan_for_tall(const Formula& formula) {
    expect_one_plan([&](Index n) {
      const auto s = random_sparse<double>(std::vector<Index>(n, 3), 12, n);
      EXPECT_TRUE(
          agrees(formula, s, random_matrix<double>(n, 5, n), random_matrix<double>(12, 5, 2)));
    });
  }
};
INSTANTIATE_TEST_SUITE_P(, SymbolicSizes, testing::ValuesIn(backends()),
                         testing::PrintToStringParamName());

TEST_P(SymbolicSizes, ServeProductsAndAttention) {
  expect_one_plan_for_tall(
      [](const auto& s, const auto& x, const auto& y) { return relu(s * y + x); });
  expect_one_plan_for_tall(
      [](const auto& s, const auto& x, const auto& y) { return s.t() * x - y; });
  expect_one_plan_for_tall(
      [](const auto& s, const auto& x, const auto& y) { return softmax((x * y.t()).mask(s)) * y; });
  expect_one_plan_for_tall(
      [](const auto& s, const auto& x, const auto& y) { return (s.t() * s) * y * (x.t() * x); });
}

TEST_P(SymbolicSizes, ServeReductionsThatDivideByThem) {
  expect_one_plan_for_tall(
      [](const auto& s, const auto& x, const auto& y) { return mean(x) + max(s) * norm(y); });
  expect_one_plan_for_tall(
      [](const auto& s, const auto& x, const auto& y) { return col_sum(x - s * y); });
  expect_one_plan_for_tall(
      [](const auto& s, const auto& x, const auto& y) { return log_softmax((x + s * y).t()); });
}

TEST_P(SymbolicSizes, ServeGradients) {
  expect_one_plan([](Index n) {
    const auto x = random_matrix<double>(n, 5, n), w = random_matrix<double>(5, 3, 1);
    const oracle::Reference rows = contents(x);
    EXPECT_TRUE(computes(grad(mean(square(x * w)), w),
                         rows.t() * (rows * contents(w)) * 2.0 / (3.0 * static_cast<double>(n))));
    // The shift's gradient is the number of elements.
    const auto shift = dsl::Scalar<double>(1).to(device());
    EXPECT_TRUE(computes(grad(sum(x + shift), shift), 5.0 * static_cast<double>(n)));
  });
}

TEST_P(SymbolicSizes, ServeBatchesOfSmallMatrices) {
  expect_one_plan([](Index n) {
    const auto a = dsl::Batch<double>::random(n, 2, 2, n, device());
    const auto shift = matrix<double>({{4, 0}, {0, 4}});
    EXPECT_TRUE(agrees([](const auto& m, const auto& d) { return inverse(m + d) * m; }, a, shift));
  });
}

TEST_P(SymbolicSizes, ThatWereEqualMayDiffer) {
  for (const auto& [rows, cols] :
       {std::pair<Index, Index>{2104, 2104}, {2104, 2312}, {2312, 2104}}) {
    const auto u = dsl::Matrix<double>::full(rows, 1, 2, device());
    const auto v = dsl::Matrix<double>::full(cols, 1, 3, device());
    EXPECT_TRUE(computes(mean(u) + sum(v), 2 + 3 * static_cast<double>(cols)));
  }
}

TEST_P(SymbolicSizes, AreComparedWithWrittenPositions) {
  // The diagonal and the block's corner are constants, which the sizes pass on their way.
  for (const Index n : sizes_of_one_class) {
    const auto x = random_matrix<double>(n, 3, n);
    EXPECT_TRUE(agrees([](const auto& a) { return col_sum(tril(a, -2200)); }, x)) << n;
    EXPECT_TRUE(agrees([n](const auto& a) { return (a * 2).block(2100, 0, n - 2100, 3); }, x)) << n;
  }
}

}  // namespace
}  // namespace sparsefuse_test
