// Steps, clamps, derived reductions, `row_topk` and `randn`: their edge cases and their types.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <dsl/dsl.hpp>
#include <vector>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

SPARSEFUSE_SUITE(Functions, backends());

TEST_P(Functions, StepsAreExact) {
  const auto x =
      vector({-2.5, -1, -1e-30, 0, 0.5, 1.5, 8388607.5, -8388607.5, 1e30, -infinity, not_a_number});
  EXPECT_TRUE(computes(floor(x), oracle::vector({-3, -1, -1, 0, 0, 1, 8388607, -8388608, 1e30F,
                                                 -infinity, not_a_number})));
  EXPECT_TRUE(computes(sign(x), oracle::vector({-1, -1, -1, 0, 1, 1, 1, -1, 1, -1, not_a_number})));
  EXPECT_TRUE(computes(floor(vector<double>({4503599627370495.5, -0.5})),
                       oracle::vector({4503599627370495, -1})));
}

TEST_P(Functions, ClampPassesItsGradientAtItsBounds) {
  const auto x = vector({-2, -1, 0, 3, 4});
  EXPECT_TRUE(computes(clamp(x, -1, 3), oracle::vector({-1, -1, 0, 3, 3})));
  EXPECT_TRUE(computes(grad(sum(clamp(x, -1, 3)), x), oracle::vector({0, 1, 1, 1, 0})));
  EXPECT_TRUE(computes(clamp(vector({not_a_number, 0}), 2, 1), oracle::vector({not_a_number, 1})));
}

TEST_P(Functions, SlopesHoldAtAnyScale) {
  const auto x = vector({-infinity, -1e30, 1e30, infinity});
  EXPECT_TRUE(
      computes(grad(sum(gelu(x) + silu(x) + softplus(x)), x), oracle::vector({0, 0, 3, 3})));
  const auto y = vector({0x1p100, 0x1p-100, 0});
  EXPECT_TRUE(computes(grad(sum(atan2(y, detach(y))), y), oracle::vector({0x1p-101, 0x1p99, 0})));
}

TEST_P(Functions, ReductionsSeeStoredEntriesButMeansCountAll) {
  const auto S = sparse({{-3, _, -1, _}, {_, _, _, _}, {5, _, 2, 1}, {_, _, _, 7}});
  EXPECT_TRUE(computes(row_mean(S), oracle::vector({-1, 0, 2, 1.75})));
  EXPECT_TRUE(computes(col_mean(S), oracle::matrix({{0.5, 0, 0.25, 2}})));
  EXPECT_TRUE(computes(row_min(S), oracle::vector({-3, infinity, 1, 7})));
  EXPECT_TRUE(computes(col_max(S), oracle::matrix({{5, -infinity, 2, 7}})));
  EXPECT_TRUE(computes(col_min(S), oracle::matrix({{-3, infinity, -1, 1}})));
  EXPECT_EQ(eval(trace(S)).value(), 6);
  EXPECT_TRUE(computes(trace(batch({{{1, 2}, {3, 4}}, {{5, 6}, {7, 8}}})),
                       oracle::batch({oracle::matrix({{5}}), oracle::matrix({{13}})})));
}

TEST_P(Functions, LogSumExpNeitherOverflowsNorMakesNaN) {
  const auto S = sparse<double>({{1000, 1000}, {_, _}, {-infinity, -infinity}, {_, -1000}});
  EXPECT_TRUE(
      computes(row_logsumexp(S),
               oracle::vector({1000 + std::log(2.0), -infinity, -infinity, -1000}).within(1e-12)));
  EXPECT_TRUE(computes(grad(sum(row_logsumexp(S)), S),
                       oracle::sparse({{0.5, 0.5}, {_, _}, {0, 0}, {_, 1}})));
  EXPECT_TRUE(computes(row_logsumexp(matrix({{infinity, 1}, {not_a_number, 1}})),
                       oracle::vector({infinity, not_a_number})));
}

TEST_P(Functions, TopKBreaksTiesByColumn) {
  const auto A = matrix({{1, 3, 3, 3}, {0, 0, 0, 0}, {9, -infinity, 8, not_a_number}});
  EXPECT_TRUE(
      holds(row_topk(A, 2), oracle::sparse({{_, 3, 3, _}, {0, 0, _, _}, {9, _, _, not_a_number}})));
  const auto S = sparse({{-5, _, -7, -6}, {_, _, _, _}, {_, -1, _, _}});
  EXPECT_TRUE(
      holds(row_topk(2 * S, 2), oracle::sparse({{-10, _, _, -12}, {_, _, _, _}, {_, -2, _, _}})));
  EXPECT_EQ(row_topk(A, 0).nnz(), 0);
  EXPECT_EQ(row_topk(A, Index{1} << 60).nnz(), 12);
  EXPECT_EQ(row_topk(random_matrix(3, 0, 1), 2).rows(), 3);
  EXPECT_EQ(row_topk(A, 1).device(), device());
  EXPECT_THROW(row_topk(A, -1), dsl::ShapeError);
}

TEST_P(Functions, TopKPassesAGradientOnlyAsAMask) {
  const auto A = matrix({{1, 3, 2}, {6, 5, 4}});
  EXPECT_THROW(grad(sum(row_topk(A, 1)) + sum(A), A), dsl::Error);
  EXPECT_THROW(grad(sum(prune(A)) + sum(A), A), dsl::Error);
  EXPECT_TRUE(
      computes(grad(sum(A.mask(row_topk(A, 1))), A), oracle::matrix({{0, 1, 0}, {1, 0, 0}})));
}

TEST_P(Functions, RandnIsStandardNormalAndTheSameEverywhere) {
  constexpr Index n = 20'000;
  const auto x = dsl::Vector<double>::randn(n, 7, device()).to(dsl::cpu());
  EXPECT_TRUE(std::equal(x.data(), x.data() + n, dsl::Batch<double>::randn(2, 100, 100, 7).data()));
  EXPECT_NE(x(0), dsl::Matrix<double>::randn(1, 1, 8)(0, 0));

  // Kolmogorov and Smirnov's statistic, which chance takes past 2 once in 1,500 samples.
  std::vector<double> sorted(x.data(), x.data() + n);
  std::ranges::sort(sorted);
  double furthest = 0, lagged = 0;
  for (Index i = 0; i < n; ++i) {
    const double share = static_cast<double>(i) / n;
    furthest = std::max(furthest, std::abs(std::erfc(-sorted[i] / std::sqrt(2.0)) / 2 - share));
    lagged += x(i) * x((i + 1) % n);
  }
  EXPECT_LT(furthest * std::sqrt(n), 2);
  EXPECT_LT(std::abs(lagged) / std::sqrt(n), 4);
}

namespace of_a_user {

template <class E>
int gelu(const E&) {
  return 1;
}
template <dsl::AnyExpression E>
int row_mean(const E&) {
  return 2;
}
int trace(const dsl::Matrix<float>&) { return 3; }

TEST(FunctionsOfAUser, WinOverTheLibrarysOwn) {
  const dsl::Matrix<float> A{{1}};
  EXPECT_EQ(gelu(A + A), 1);
  EXPECT_EQ(row_mean(A), 2);
  EXPECT_EQ(trace(A), 3);
}

}  // namespace of_a_user
}  // namespace
}  // namespace sparsefuse_test
