// Masked products and attention, at widths on both sides of every vector and tile size.
#include <gtest/gtest.h>

#include <array>
#include <dsl/dsl.hpp>
#include <vector>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

constexpr std::array<Index, 7> feature_widths{1, 3, 17, 64, 100, 1000, 3000};

constexpr auto attend = [](const auto& S, const auto& Q, const auto& K, const auto& V) {
  return softmax((Q * K.t() / 8).mask(S)) * V;
};

/// Empty, short and full rows of a matrix with 40 columns.
std::vector<Index> mixed_row_lengths() { return {0, 1, 40, 7, 16, 0, 17, 3, 33}; }

SPARSEFUSE_SUITE(Attention, backends());

TEST_P(Attention, MatchesAHandComputedCase) {
  const auto S = sparse({{1, _, 1}, {_, _, _}});
  const auto Q = matrix({{8}, {1}}), K = matrix({{0}, {100}, {1.0986123}});  // weights 1 and 3
  EXPECT_TRUE(computes(attend(S, Q, K, matrix({{4, 0}, {not_a_number, infinity}, {8, 4}})),
                       oracle::matrix({{7, 3}, {0, 0}}).within(1e-5)));
}

TEST_P(Attention, SampledProductAtAnyWidth) {
  const auto S = random_sparse(mixed_row_lengths(), 40, 1);
  for (const Index k : feature_widths) {
    EXPECT_TRUE(
        agrees([](const auto& M, const auto& U, const auto& V) { return (U * V.t()).mask(M); }, S,
               random_matrix(9, k, 2), random_matrix(40, k, 3)))
        << "k = " << k;
  }
}

TEST_P(Attention, SparseTimesDenseAtAnyWidth) {
  const auto S = random_sparse(mixed_row_lengths(), 40, 1);
  for (const Index k : feature_widths) {
    EXPECT_TRUE(
        agrees([](const auto& A, const auto& D) { return A * D; }, S, random_matrix(40, k, 2)))
        << "k = " << k;
  }
}

TEST_P(Attention, AtAnyWidth) {
  // In double, because float's worst-case bound on a score of 3000 terms would let anything pass.
  const auto S = random_sparse<double>(mixed_row_lengths(), 40, 1);
  for (const Index k : feature_widths) {
    EXPECT_TRUE(agrees(attend, S, random_matrix<double>(9, k, 2), random_matrix<double>(40, k, 3),
                       random_matrix<double>(40, k, 4)))
        << "k = " << k;
  }
}

TEST_P(Attention, WithValuesOfAnotherWidth) {
  const auto S = random_sparse(mixed_row_lengths(), 40, 1);
  for (const Index k : feature_widths) {
    EXPECT_TRUE(agrees(attend, S, random_matrix(9, 17, 2), random_matrix(40, 17, 3),
                       random_matrix(40, k, 4)))
        << "k = " << k;
  }
}

TEST_P(Attention, OnRowsThatAreSplit) {
  const auto S = random_sparse<double>({2047, 2048, 0, 2049, 5, 4096, 6500}, 6500, 1);
  EXPECT_TRUE(agrees(attend, S, eval(40 * random_matrix<double>(7, 17, 2)),
                     random_matrix<double>(6500, 17, 3), random_matrix<double>(6500, 17, 4)));
}

TEST_P(Attention, OnColumnsThatAreSplit) {
  const auto S = random_sparse<double>(std::vector<Index>(5000, 2), 3, 1);
  EXPECT_TRUE(agrees([](const auto& A, const auto& D) { return softmax(A).t() * D; }, S,
                     random_matrix<double>(5000, 17, 2)));
}

TEST_P(Attention, HeadsShareOnePattern) {
  const auto multi_head = [](const auto& S, const auto& Q, const auto& K, const auto& V) {
    return concat_cols(attend(S, split_cols(Q, 4), split_cols(K, 4), split_cols(V, 4)));
  };
  EXPECT_TRUE(agrees(multi_head, random_sparse(mixed_row_lengths(), 40, 1), random_matrix(9, 68, 2),
                     random_matrix(40, 68, 3), random_matrix(40, 12, 4)));
}

TEST_P(Attention, GraphAttentionScoresRowsAndColumns) {
  const auto layer = [](const auto& S, const auto& u, const auto& v, const auto& H) {
    return elu(softmax(leaky_relu(u + v.t(), 0.25).mask(S)) * H);
  };
  EXPECT_TRUE(agrees(layer, random_sparse(mixed_row_lengths(), 40, 1),
                     random_matrix(9, 1, 2).col(0), random_matrix(40, 1, 3).col(0),
                     random_matrix(40, 17, 4)));
}

TEST_P(Attention, OtherFormulasAroundAMaskedProduct) {
  const auto agrees_on_factors = [](const auto& formula) {
    return agrees(formula, random_sparse<double>(mixed_row_lengths(), 40, 1),
                  random_matrix<double>(9, 17, 2), random_matrix<double>(40, 17, 3));
  };
  EXPECT_TRUE(agrees_on_factors(
      [](const auto& S, const auto& U, const auto& V) { return sigmoid(U * V.t()).mask(S) * V; }));
  EXPECT_TRUE(agrees_on_factors(
      [](const auto& S, const auto& U, const auto& V) { return (S / (1 + U * V.t())) * V; }));
  EXPECT_TRUE(agrees_on_factors([](const auto& S, const auto& U, const auto& V) {
    return hadamard(S, U * V.t() + tanh(U) * square(V).t());
  }));
  EXPECT_TRUE(agrees_on_factors([](const auto& S, const auto& U, const auto& V) {
    return sum(square(S - (U * V.t()).mask(S)));
  }));
}

}  // namespace
}  // namespace sparsefuse_test
