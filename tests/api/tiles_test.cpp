// Matrices that are made a tile at a time: their values, at the edges of tiles and of the range.
#include <gtest/gtest.h>

#include <algorithm>
#include <dsl/dsl.hpp>
#include <vector>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

std::vector<Backend> generating_backends() {
  std::vector<Backend> all = backends();
  std::erase_if(all,
                [](const Backend& each) { return each.options.lowering != dsl::Lowering::jit; });
  return all;
}

constexpr auto dense_attention = [](const auto& Q, const auto& K, const auto& V, const auto& bias) {
  return softmax(Q * K.t() + bias) * V;
};
constexpr auto masked_attention = [](const auto& S, const auto& Q, const auto& K, const auto& V) {
  return softmax((Q * K.t()).mask(S)) * V;
};

struct Tiles : BackendTest {
  template <class... Expressions>
  static bool is_tiled(const Expressions&... expressions) {
    return std::ranges::count(explain(options(), expressions...).rewrites(), "stream-tiles") == 1;
  }

  template <class Formula, class... Tensors>
  static testing::AssertionResult tiles_agree(const Formula& formula, const Tensors&... operands) {
    if (!is_tiled(formula(operands...))) return testing::AssertionFailure() << "it is not tiled";
    return agrees(formula, operands...);
  }

  template <class Tensor = dsl::Matrix<float>>
  static Tensor from(const oracle::Reference& values) {
    return make_tensor<Tensor>(values, device());
  }

  /// Random, but for `value` in one column of some rows.
  static dsl::Matrix<float> spoiled(Index m, Index n, const std::vector<Index>& rows,
                                    double value) {
    oracle::Reference values = contents(random_matrix(m, n, 9));
    for (const Index i : rows) values.at(0, i, 1) = oracle::exactly(value);
    return from(values);
  }
};
INSTANTIATE_TEST_SUITE_P(, Tiles, testing::ValuesIn(generating_backends()),
                         testing::PrintToStringParamName());

TEST_P(Tiles, TakeAnyLengthAndWidth) {
  struct Sizes {
    Index m, n, k, d;
  };
  for (const auto [m, n, k, d] :
       {Sizes{33, 97, 2, 3}, Sizes{95, 193, 17, 31}, Sizes{130, 96, 9, 47}}) {
    EXPECT_TRUE(tiles_agree(dense_attention, random_matrix(m, k, 1), random_matrix(n, k, 2),
                            random_matrix(n, d, 3), random_matrix(1, n, 4)))
        << m << "x" << n;
  }
  const auto S = from<dsl::Sparse<double>>(oracle::band(70, 90, 70, 20));
  EXPECT_TRUE(tiles_agree(masked_attention, S, random_matrix<double>(70, 256, 1),
                          random_matrix<double>(90, 256, 2), random_matrix<double>(90, 150, 3)));
}

TEST_P(Tiles, KeepTheMeaningOfInfiniteAndHugeScores) {
  constexpr Index m = 40, n = 700;
  oracle::Reference bias = oracle::full({1, m, n}, 0);
  for (Index j = 0; j < n; ++j) {
    const auto along = static_cast<double>(j);
    bias.at(0, 0, j) = oracle::exactly(-infinity);
    bias.at(0, 1, j) = oracle::exactly(j < 650 ? -infinity : -300);
    bias.at(0, 2, j) = oracle::exactly(along);
    bias.at(0, 3, j) = oracle::exactly(-along);
    bias.at(0, 4, j) = oracle::exactly(j % 200 == 150 ? 200 : -infinity);
  }
  bias.at(0, 5, 333) = oracle::exactly(not_a_number);
  const auto Q = random_matrix(m, 4, 1), K = random_matrix(n, 4, 2);
  EXPECT_TRUE(tiles_agree(dense_attention, Q, K, random_matrix(n, 5, 3), from(bias)));
  EXPECT_TRUE(tiles_agree(
      [](const auto& q, const auto& k, const auto& b) { return row_logsumexp(q * k.t() + b); }, Q,
      K, from(bias)));
}

TEST_P(Tiles, NeverReadWhatTheMaskLeavesOut) {
  constexpr Index n = 150;
  const auto S = from<dsl::Sparse<float>>(oracle::band(n, n, 40, -1));
  EXPECT_TRUE(tiles_agree(masked_attention, S, random_matrix(n, 4, 1),
                          spoiled(n, 4, {145}, not_a_number),
                          spoiled(n, 20, {147, 149}, infinity)));
  const auto backwards = [](const auto& M, const auto& Q, const auto& G) {
    return tanh(Q * Q.t()).mask(M).t() * G;
  };
  EXPECT_TRUE(
      tiles_agree(backwards, S, random_matrix(n, 4, 1), spoiled(n, 20, {0, 3}, not_a_number)));
}

TEST_P(Tiles, GiveTheGradientsOfAttention) {
  constexpr Index n = 140, d = 18;
  const auto Q = random_matrix<double>(n, d, 1), K = random_matrix<double>(n, d, 2),
             V = random_matrix<double>(n, d, 3), G = random_matrix<double>(n, d, 4);
  const auto [of_q, of_k, of_v] =
      grad(dot(masked_attention(dsl::band<double>(n, n, n, 0), Q, K, V), G), Q, K, V);
  ASSERT_TRUE(is_tiled(of_q, of_k, of_v));
  const auto [dQ, dK, dV] = eval(of_q, of_k, of_v);

  const oracle::Reference q = contents(Q), k = contents(K), g = contents(G);
  const oracle::Reference p = softmax((q * k.t()).mask(oracle::band(n, n, n, 0))),
                          dp = g * contents(V).t();
  const oracle::Reference ds = hadamard(p, dp - row_sum(hadamard(p, dp)));
  EXPECT_TRUE(holds(dQ, ds * k));
  EXPECT_TRUE(holds(dK, ds.t() * q));
  EXPECT_TRUE(holds(dV, p.t() * g));
}

TEST_P(Tiles, ShareAGradientAmongTies) {
  constexpr Index m = 40, n = 250;
  oracle::Reference keys = oracle::full({1, n, 2}, 0), expected = keys;
  for (const Index j : {3, 100, 101, 249}) {
    for (const Index c : {0, 1})
      keys.at(0, j, c) = oracle::exactly(1), expected.at(0, j, c) = oracle::exactly(m / 4.0);
  }
  const auto B = from(keys);
  const auto gradient = grad(sum(row_max(from(oracle::full({1, m, 2}, 1)) * B.t())), B);
  EXPECT_TRUE(is_tiled(gradient));
  EXPECT_TRUE(computes(gradient, expected));
}

/// One kernel finds each maximum, and another must make the same bits to pass its gradient on.
TEST_P(Tiles, FindEachMaximumAgainIn16Bits) {
  constexpr Index m = 260;
  const auto A = dsl::Matrix<dsl::bfloat16>::random(m, 15, 1, device()),
             W = dsl::Matrix<dsl::bfloat16>::random(15, m + 20, 2, device());
  const auto gradient = grad(sum(row_max(A * W)), W).cast<float>();
  EXPECT_TRUE(is_tiled(gradient));
  const auto totals = dsl::eval({.lowering = dsl::Lowering::library}, row_sum(eval(gradient)));
  EXPECT_TRUE(holds(totals, col_sum(contents(eval(A.cast<float>()))).t().within(1e-3)));
}

TEST_P(Tiles, MayWriteTheirOwnOperand) {
  const auto X = random_matrix(150, 4, 1), bias = random_matrix(1, 150, 2);
  const oracle::Reference x = contents(X);
  run({assign(X, dense_attention(X, X, X, bias))});
  EXPECT_TRUE(holds(X, dense_attention(x, x, x, contents(bias))));
}

TEST_P(Tiles, DropWhatAStoredMatrixWould) {
  const auto Q = random_matrix(70, 4, 1), K = random_matrix(110, 4, 2);
  const auto mask = dsl::band<float>(70, 110, 70, 50);
  dsl::Rng first(5), second(5);
  const oracle::Reference kept =
      contents(dsl::eval({.lowering = dsl::Lowering::library}, dropout(mask, 0.25, first)));
  const auto attended = dropout(softmax((Q * K.t()).mask(mask)), 0.25, second) * K;
  EXPECT_TRUE(is_tiled(attended));
  const oracle::Reference k = contents(K);
  EXPECT_TRUE(computes(
      attended,
      dropout(softmax((contents(Q) * k.t()).mask(oracle::band(70, 110, 70, 50))), 0.25, kept) * k));
}

TEST_P(Tiles, Read16BitFactorsOfAnyWidth) {
  for (const Index k : {3, 40}) {
    const auto A = dsl::Matrix<dsl::bfloat16>::random(90, k, 1, device()),
               B = dsl::Matrix<dsl::bfloat16>::random(200, k, 2, device());
    const auto exactly = [](const auto& of) {
      return contents(dsl::eval({.lowering = dsl::Lowering::library}, of.template cast<float>()));
    };
    const auto largest = row_max(A * B.t()).cast<float>();
    EXPECT_TRUE(is_tiled(largest));
    EXPECT_TRUE(computes(largest, row_max(exactly(A) * exactly(B).t())));
  }
}

TEST_P(Tiles, FindTheLargestOfEachRow) {
  constexpr Index n = 400;
  // Whole numbers, so that ties are many and exact.
  const dsl::Matrix<float> X = floor(3 * random_matrix(n, 3, 1));
  oracle::Reference bias = oracle::full({1, 1, n}, 0);
  bias.at(0, 0, 250) = oracle::exactly(not_a_number);
  const dsl::Matrix<float> scores = X * X.t() + from(bias), floored = scores - infinity;
  EXPECT_TRUE(holds(row_topk(X * X.t() + from(bias), 5), row_topk(contents(scores), 5)));
  EXPECT_TRUE(
      holds(row_topk(X * X.t() + from(bias) - infinity, 5), row_topk(contents(floored), 5)));
  EXPECT_TRUE(holds(row_topk((X * X.t() + from(bias)).mask(dsl::band<float>(n, n, n, -1)), 5),
                    row_topk(contents(scores).mask(oracle::band(n, n, n, -1)), 5)));
}

SPARSEFUSE_SUITE(ImplicitMasks, backends());

TEST_P(ImplicitMasks, HaveOnesWhereTheirRulesSay) {
  EXPECT_TRUE(
      computes(dsl::band<float>(3, 4, 1, 0) + sparse({{_, _, _, 5}, {_, _, _, _}, {_, _, _, _}}),
               oracle::sparse({{1, _, _, 5}, {1, 1, _, _}, {_, 1, 1, _}})));
  const auto nothing = sparse({{_, _, _}, {_, _, _}, {_, _, _}});
  EXPECT_TRUE(computes(dsl::band<float>(3, 3, -1, INT64_MAX) + nothing,
                       oracle::sparse({{_, 1, 1}, {_, _, 1}, {_, _, _}})));
  EXPECT_TRUE(computes(dsl::band<float>(3, 3, INT64_MIN, 2) + nothing, contents(nothing)));
  EXPECT_TRUE(computes(dsl::block_diagonal<float>({1, 0, 2}) + nothing,
                       oracle::sparse({{1, _, _}, {_, 1, 1}, {_, 1, 1}})));
  EXPECT_TRUE(computes(
      tril(dsl::block_diagonal<float>({2, 1})).mask(dsl::block_diagonal<float>({1, 2})).t() +
          nothing,
      oracle::sparse({{1, _, _}, {_, 1, _}, {_, _, 1}})));
  EXPECT_EQ(dsl::block_diagonal<float>(dsl::Indices()).rows(), 0);
  EXPECT_THROW(dsl::band<float>(-1, 3, 0, 0), dsl::ShapeError);
}

}  // namespace
}  // namespace sparsefuse_test
