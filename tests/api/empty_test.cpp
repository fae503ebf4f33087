// Zero extents and patterns with no entries.
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

struct Empty : BackendTest {
  static dsl::Sparse<float> no_entries(Index m, Index n) {
    return dsl::Sparse<float>::from_coo(m, n, {}, {}, {}, device());
  }

  static oracle::Reference nothing_stored(Index m, Index n) {
    return {oracle::Form::sparse, {1, m, n}, 0};
  }
};
INSTANTIATE_TEST_SUITE_P(, Empty, testing::ValuesIn(backends_and_variants()),
                         testing::PrintToStringParamName());

TEST_P(Empty, ResultsKeepTheirOtherExtents) {
  const auto M = random_matrix(0, 3, 1);
  EXPECT_TRUE(computes(exp(M) + matrix({{1, 2, 3}}), oracle::full({1, 0, 3}, 0)));
  EXPECT_TRUE(computes(softmax(M.t()), oracle::full({1, 3, 0}, 0)));
  EXPECT_TRUE(computes(M * random_matrix(3, 5, 2), oracle::full({1, 0, 5}, 0)));
  EXPECT_TRUE(computes(sparse({{1, 2, _}}) * M.t(), oracle::full({1, 1, 0}, 0)));
  EXPECT_TRUE(computes(M.mask(no_entries(0, 3)).t(), nothing_stored(3, 0)));
  EXPECT_TRUE(computes(diag(dsl::Vector<float>::zeros(0, device())), nothing_stored(0, 0)));
}

TEST_P(Empty, ReductionsGiveTheirIdentity) {
  const auto M = random_matrix(2, 0, 1);
  EXPECT_TRUE(computes(sum(M + 1), 0));
  EXPECT_TRUE(computes(norm(M), 0));
  EXPECT_TRUE(computes(mean(M), not_a_number));
  EXPECT_TRUE(computes(max(M), -infinity));
  EXPECT_TRUE(computes(min(M.t()), infinity));
  EXPECT_TRUE(computes(row_sum(M) + 1, oracle::vector({1, 1})));
  EXPECT_TRUE(computes(row_max(M), oracle::vector({-infinity, -infinity})));
  EXPECT_TRUE(computes(col_sum(M.t()), oracle::matrix({{0, 0}})));
}

TEST_P(Empty, SoDoReductionsOfNoEntries) {
  const auto S = no_entries(2, 3);
  EXPECT_TRUE(computes(mean(S), 0));
  EXPECT_TRUE(computes(max(S), -infinity));
  EXPECT_TRUE(computes(min(S), infinity));
  EXPECT_TRUE(computes(col_sum(S), oracle::matrix({{0, 0, 0}})));
}

TEST_P(Empty, ABatchOfNoMatrices) {
  const auto B = dsl::Batch<float>::zeros(0, 2, 2, device());
  EXPECT_TRUE(computes(B * random_matrix(2, 3, 1), oracle::full({0, 2, 3}, 0)));
  EXPECT_TRUE(computes(flatten(B), oracle::full({1, 0, 4}, 0)));
  EXPECT_TRUE(computes(batch_sum(B + 1), oracle::full({1, 2, 2}, 0)));
  EXPECT_TRUE(
      computes(batch_sum(B.mask(sparse({{1, _}, {_, _}}))), oracle::sparse({{0, _}, {_, _}})));
}

TEST_P(Empty, AMaskedProductOfWidthZeroStoresZeros) {
  const auto U = random_matrix(2, 0, 1);
  EXPECT_TRUE(
      computes((U * U.t()).mask(sparse({{_, 1}, {1, 1}})), oracle::sparse({{_, 0}, {0, 0}})));
}

TEST_P(Empty, AttentionThroughAnEmptyMaskIsZero) {
  const auto Q = random_matrix(2, 17, 1), K = random_matrix(3, 17, 2);
  EXPECT_TRUE(
      computes(softmax((Q * K.t()).mask(no_entries(2, 3))) * K, oracle::full({1, 2, 17}, 0)));
}

TEST_P(Empty, PatternsCombineWithAnEmptyOne) {
  const auto S = sparse({{1, _}, {2, 3}}), none = no_entries(2, 2);
  EXPECT_TRUE(computes(S + none, contents(S)));
  EXPECT_TRUE(computes(S.mask(!none), contents(S)));
  EXPECT_TRUE(computes(hadamard(S, none), nothing_stored(2, 2)));
  EXPECT_TRUE(computes(S * none, nothing_stored(2, 2)));
}

TEST_P(Empty, AnEmptyTargetOverlapsNothing) {
  const auto M = matrix({{1, 2}, {3, 4}});
  run({assign(M, -M), assign(M.block(1, 1, 0, 1), random_matrix(0, 1, 1))});
  EXPECT_TRUE(holds(M, oracle::matrix({{-1, -2}, {-3, -4}})));
}

TEST_P(Empty, AnEmptyViewNeedsNoMemory) {
  EXPECT_TRUE(computes(sum(dsl::Matrix<float>::view(nullptr, 0, 3, 3, 1, device())), 0));
}

}  // namespace
}  // namespace sparsefuse_test
