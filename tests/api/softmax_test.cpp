// Softmax and its logarithm, at the edges of their domain.
#include <gtest/gtest.h>

#include <cmath>
#include <dsl/dsl.hpp>
#include <vector>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

struct Softmax : BackendTest {
  /// Checks both functions on `scores` as a dense matrix, as a sparse one that stores every
  /// element, and fused with a product.
  static void expect_log_weights(const oracle::Reference& scores, const oracle::Reference& logs) {
    oracle::Reference weights = logs;
    for (oracle::Cell& cell : weights.cells) cell = oracle::exactly(std::exp(cell.value));
    oracle::Reference totals = oracle::full({1, logs.shape.rows, 2}, 0);
    for_each_position(logs.shape, [&](Index, Index i, Index j) {
      totals.at(0, i, 0).value = totals.at(0, i, 1).value += weights.at(0, i, j).value;
    });

    constexpr double tolerance = 1e-9;
    const auto D = make_tensor<dsl::Matrix<double>>(scores, device());
    const auto S = make_tensor<dsl::Sparse<double>>(scores, device());
    const auto ones = dsl::Matrix<double>::full(D.cols(), 2, 1, device());
    EXPECT_TRUE(computes(softmax(D), weights.within(tolerance)));
    EXPECT_TRUE(computes(log_softmax(D), logs.within(tolerance)));
    EXPECT_TRUE(computes(softmax(S), weights.mask(scores).within(tolerance)));
    EXPECT_TRUE(computes(log_softmax(S), logs.mask(scores).within(tolerance)));
    EXPECT_TRUE(computes(softmax(S) * ones, totals.within(tolerance)));
  }

  /// Whole, cut if sparse, and cut if dense too.
  static std::vector<Index> row_widths() { return {3, 5000, 20'000}; }

  static void fill_row(oracle::Reference& a, Index i, double value) {
    for (Index j = 0; j < a.shape.cols; ++j) a.at(0, i, j) = oracle::exactly(value);
  }
};
INSTANTIATE_TEST_SUITE_P(, Softmax, testing::ValuesIn(backends()),
                         testing::PrintToStringParamName());

TEST_P(Softmax, SeesStoredEntriesOnly) {
  const auto S = sparse({{0, _, 0}, {_, _, _}, {_, -50, _}});
  EXPECT_TRUE(
      computes(softmax(S), oracle::sparse({{0.5, _, 0.5}, {_, _, _}, {_, 1, _}}).within(1e-6)));
  EXPECT_TRUE(computes(softmax(S.dense()).block(1, 0, 1, 3),
                       oracle::full({1, 1, 3}, 1.0 / 3).within(1e-6)));
}

TEST_P(Softmax, OfScoresThatAreAlikeInARowIsAMean) {
  const auto S = random_sparse({3, 0, 2500, 1}, 2600, 1);
  const auto X = random_matrix(2600, 4, 2), v = random_matrix(4, 1, 3);
  EXPECT_TRUE(agrees([](const auto& A, const auto& B) { return softmax(ones_like(A)) * B; }, S, X));
  EXPECT_TRUE(agrees([](const auto& A, const auto& B,
                        const auto& u) { return softmax(hadamard(ones_like(A), u)) * B; },
                     S, X, v));
  EXPECT_TRUE(agrees([](const auto& A) { return row_sum(softmax(ones_like(A))); }, S));
}

TEST_P(Softmax, ARowOfMinusInfinityGivesZeros) {
  for (const Index n : row_widths()) {
    SCOPED_TRACE(n);
    expect_log_weights(oracle::full({1, 2, n}, -infinity), oracle::full({1, 2, n}, -infinity));
  }
}

TEST_P(Softmax, OneFiniteScoreTakesAllTheWeight) {
  // Whole pieces of a split row are -inf, before that score or after it.
  for (const Index n : row_widths()) {
    auto scores = oracle::full({1, 2, n}, -infinity), logs = scores;
    scores.at(0, 0, 0).value = scores.at(0, 1, n - 1).value = -1000;
    logs.at(0, 0, 0).value = logs.at(0, 1, n - 1).value = 0;
    SCOPED_TRACE(n);
    expect_log_weights(scores, logs);
  }
}

TEST_P(Softmax, ALateLargeScoreDoesNotOverflow) {
  for (const Index n : row_widths()) {
    auto scores = oracle::full({1, 2, n}, 0), logs = oracle::full({1, 2, n}, -1000);
    scores.at(0, 0, 0).value = scores.at(0, 1, n - 1).value = 1000;
    logs.at(0, 0, 0).value = logs.at(0, 1, n - 1).value = 0;
    SCOPED_TRACE(n);
    expect_log_weights(scores, logs);
  }
}

TEST_P(Softmax, NaNFillsItsOwnRowAndNoOther) {
  for (const Index n : row_widths()) {
    auto scores = oracle::full({1, 4, n}, 7);
    fill_row(scores, 2, -infinity);
    scores.at(0, 0, 0).value = scores.at(0, 2, n - 1).value = not_a_number;
    auto logs = oracle::full({1, 4, n}, -std::log(static_cast<double>(n)));
    fill_row(logs, 0, not_a_number);
    fill_row(logs, 2, not_a_number);
    SCOPED_TRACE(n);
    expect_log_weights(scores, logs);
  }
}

TEST_P(Softmax, WorksOnEachMatrixOfABatch) {
  const auto B = dsl::Batch<float>::random(3, 2, 17, 1, device());
  EXPECT_TRUE(agrees([](const auto& a) { return softmax(a); }, B));
  EXPECT_TRUE(agrees([](const auto& a, const auto& S) { return log_softmax(a.mask(S)); }, B,
                     random_sparse({9, 4}, 17, 2)));
}

TEST_P(Softmax, HugeScoresFromAProductStayNormalised) {
  // A score that rounds differently when it is recomputed would land far from its row's maximum.
  const auto S = random_sparse({5, 17, 40}, 40, 1);
  const auto scores = (random_matrix(3, 17, 2) * random_matrix(40, 17, 3).t() * 1e9).mask(S);
  EXPECT_TRUE(computes(row_sum(softmax(scores)), oracle::vector({1, 1, 1}).within(1e-5)));
}

}  // namespace
}  // namespace sparsefuse_test
