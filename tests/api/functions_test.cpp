// `row_topk` and `randn`, and users' own functions that have the library's names.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <dsl/dsl.hpp>
#include <vector>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

SPARSEFUSE_SUITE(Functions, backends());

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
int cross_entropy(const dsl::Lazy<dsl::Matrix<float>>&, const std::vector<Index>&) { return 4; }
template <class A, class B>
int hstack(const A&, const B&) {
  return 5;
}
template <class E>
int layer_norm(const E&) {
  return 6;
}

TEST(FunctionsOfAUser, WinOverTheLibrarysOwn) {
  const dsl::Matrix<float> A{{1}};
  EXPECT_EQ(gelu(A + A), 1);
  EXPECT_EQ(row_mean(A), 2);
  EXPECT_EQ(trace(A), 3);
  EXPECT_EQ(cross_entropy(-A, std::vector<Index>{0}), 4);
  EXPECT_EQ(hstack(A, A), 5);
  EXPECT_EQ(layer_norm(A), 6);
}

}  // namespace of_a_user
}  // namespace
}  // namespace sparsefuse_test
