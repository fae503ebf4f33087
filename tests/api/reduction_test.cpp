// Sums and extremes.
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>
#include <limits>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

SPARSEFUSE_SUITE(Reduction, backends_and_variants());

TEST_P(Reduction, OverADenseMatrix) {
  const auto M = matrix({{1, -2}, {2, 4}});
  const auto [total, average, high, low, length, inner] =
      eval(sum(M), mean(M), max(M), min(M), norm(M), dot(M, M.t()));
  EXPECT_EQ(total.value(), 5);
  EXPECT_EQ(average.value(), 1.25);
  EXPECT_EQ(high.value(), 4);
  EXPECT_EQ(low.value(), -2);
  EXPECT_EQ(length.value(), 5);
  EXPECT_EQ(inner.value(), 9);
}

TEST_P(Reduction, IncludesTheWholeBatch) {
  const auto B = batch({{{1, 2}}, {{3, 10}}});
  EXPECT_TRUE(computes(mean(B), 4));
  EXPECT_TRUE(computes(max(B), 10));
}

TEST_P(Reduction, MeanCountsAbsentEntries) {
  EXPECT_TRUE(computes(mean(sparse({{8, _}, {_, _}})), 2));
}

TEST_P(Reduction, ExtremesSeeStoredEntriesOnly) {
  const auto S = sparse({{-3, _, -1}, {_, _, _}});
  EXPECT_TRUE(computes(max(S), -1));
  EXPECT_TRUE(computes(min(-S), 1));
  EXPECT_TRUE(computes(row_max(S), oracle::vector({-1, -infinity})));
  EXPECT_TRUE(computes(max(S.dense()), 0));
}

TEST_P(Reduction, DotSkipsWhatASparseOperandLacks) {
  EXPECT_TRUE(computes(dot(sparse({{2, _}}), matrix({{3, not_a_number}})), 6));
}

TEST_P(Reduction, RowsGiveAColumnAndColumnsARow) {
  const auto S = sparse({{1, _, 2}, {_, _, _}, {4, _, 8}});
  EXPECT_TRUE(computes(row_sum(S), oracle::vector({3, 0, 12})));
  EXPECT_TRUE(computes(col_sum(S), oracle::matrix({{5, 0, 10}})));
}

TEST_P(Reduction, RowsAndColumnsOfABatchGiveABatch) {
  const auto B = batch({{{1, 2}, {3, 4}}, {{5, 6}, {8, 7}}});
  EXPECT_TRUE(
      computes(row_max(B), oracle::batch({oracle::vector({2, 4}), oracle::vector({6, 8})})));
  EXPECT_TRUE(
      computes(col_sum(B), oracle::batch({oracle::matrix({{4, 6}}), oracle::matrix({{13, 13}})})));
}

TEST_P(Reduction, BatchSumKeepsASparsePattern) {
  const auto B = batch({{{1, 2}}, {{3, -2}}});
  EXPECT_TRUE(computes(batch_sum(B), oracle::matrix({{4, 0}})));
  EXPECT_TRUE(computes(batch_sum(B.mask(sparse({{_, 1}}))), oracle::sparse({{_, 0}})));
}

TEST_P(Reduction, ASumOfABroadcastCountsEveryCopy) {
  EXPECT_TRUE(computes(sum(vector({1, 2}) + matrix({{10, 20, 30}})), 129));
  EXPECT_TRUE(computes(row_sum(sparse({{1, _, _}}) + 2), oracle::vector({7})));
}

TEST_P(Reduction, NaNWinsEveryExtremeWhereverItLies) {
  constexpr Index n = 20'000;
  for (const Index position : {0, 5, 2048, 8191, 19'999}) {
    const auto host = dsl::Matrix<float>::full(2, n, 1);
    host(1, position) = std::numeric_limits<float>::quiet_NaN();
    const auto M = host.to(device());
    const auto S = dsl::Sparse<float>::from_dense(M);
    SCOPED_TRACE(position);
    EXPECT_TRUE(computes(max(M), not_a_number));
    EXPECT_TRUE(computes(min(S), not_a_number));
    EXPECT_TRUE(computes(row_max(M), oracle::vector({1, not_a_number})));
    EXPECT_TRUE(computes(row_max(S), oracle::vector({1, not_a_number})));
  }
}

TEST_P(Reduction, LanesPastTheEndOfARowAddNothing) {
  // Any padding would show: exp(0) in a sum, and 0 in a maximum of negative values.
  for (const Index n : {1, 3, 15, 17, 33}) {
    const auto M = dsl::Matrix<float>::zeros(2, n, device());
    EXPECT_TRUE(
        computes(row_sum(exp(M)), oracle::full({1, 2, 1}, static_cast<double>(n)).within(1e-4)));
    EXPECT_TRUE(computes(row_max(M - 1), oracle::vector({-1, -1})));
  }
}

TEST_P(Reduction, FewSumsOfManyTerms) {
  const auto B = dsl::Batch<float>::random(333, 2, 3, 1, device());
  EXPECT_TRUE(agrees([](const auto& a) { return batch_sum(a); }, B));
  EXPECT_TRUE(agrees([](const auto& a, const auto& S) { return batch_sum(a.mask(S)); }, B,
                     random_sparse({2, 1}, 3, 2)));
  EXPECT_TRUE(agrees([](const auto& a) { return col_sum(a); },
                     dsl::Batch<float>::random(2, 333, 3, 1, device())));
}

}  // namespace
}  // namespace sparsefuse_test
