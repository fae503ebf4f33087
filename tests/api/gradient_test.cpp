// What gradients promise: their types, histories, layouts and edge cases.
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>
#include <type_traits>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/errors.hpp"

namespace sparsefuse_test {
namespace {

SPARSEFUSE_SUITE(Gradient, backends());

// rusty1s/pytorch_sparse#45 and jax-ml/jax#10163
TEST_P(Gradient, OfASparseProductStaysWithItsCoordinates) {
  const auto A = sparse({{2, _}, {1, 3}});
  const auto B = dsl::Sparse<float>::from_coo(2, 2, {1, 0, 1}, {1, 1, 0}, {4, 5, 7}, device());
  const auto loss = sum(hadamard(A * B, matrix({{1, 2}, {3, 4}})));
  const auto [dA, dB] = grad(loss, A, B);
  static_assert(std::is_same_v<decltype(dA), const dsl::Lazy<dsl::Sparse<float>>>);
  const auto [value, for_a, for_b] = eval(loss, dA, dB);
  EXPECT_EQ(value.value(), 151);
  EXPECT_TRUE(holds(for_a, oracle::sparse({{10, _}, {20, 37}})));
  EXPECT_TRUE(holds(for_b, oracle::sparse({{_, 8}, {9, 12}})));
}

// pytorch/pytorch#18825
TEST_P(Gradient, ThroughCholeskyIsSymmetric) {
  const auto A = matrix<double>({{4, 2}, {2, 5}});
  const oracle::Reference inverse =
      oracle::matrix({{0.3125, -0.125}, {-0.125, 0.25}}).within(1e-15);
  for (const dsl::Side side : {dsl::lower, dsl::upper})
    EXPECT_TRUE(computes(grad(2 * sum(log(diagonal(cholesky(A, side)))), A), inverse));
}

TEST_P(Gradient, ReportsAFailedFactorizationEvenWithoutTheLoss) {
  const auto A = batch<double>({{{4, 0}, {0, 4}}, {{1, 2}, {2, 1}}});
  EXPECT_THROW(eval(grad(sum(cholesky(A)), A)), dsl::FactorizationError);
  const dsl::Info info;
  const auto dA = eval(grad(sum(diagonal(cholesky(A, info))), A));
  EXPECT_EQ(info.codes(), (std::vector{0, 2}));
  EXPECT_TRUE(holds(dA[0], oracle::matrix({{0.25, 0}, {0, 0.25}})));
}

TEST_P(Gradient, OfASparseTimesADenseMatrixIgnoresLayouts) {
  const auto S = random_sparse({3, 0, 5, 1}, 5, 1);
  const auto G = random_matrix(4, 3, 2), buffer = random_matrix(15, 2, 3);
  const auto view = [&](Index rows, Index cols, Index row_stride, Index col_stride) {
    return dsl::Matrix<float>::view(buffer.data(), rows, cols, row_stride, col_stride, device());
  };
  const auto target = dsl::Matrix<float>::zeros(3, 5, device());
  const auto column_major = dsl::Matrix<float>::view(target.data(), 5, 3, 1, 5, device());
  const oracle::Reference for_d = contents(S).t() * contents(G);
  for (const auto& D : {view(5, 3, 3, 1), view(5, 3, 1, 5), view(5, 3, 6, 2)}) {
    const auto [dS, dD] = vjp(S * D, G, S, D);
    EXPECT_TRUE(computes(dS, (contents(G) * contents(D).t()).mask(contents(S))));
    run({assign(column_major, dD)});
    EXPECT_TRUE(holds(target, for_d.t()));
  }
  const auto E = view(3, 5, 5, 1);
  EXPECT_TRUE(computes(vjp(S * E.t(), G, E), for_d.t()));
}

TEST_P(Gradient, NeverReadsWhatAMaskHides) {
  const auto Q = matrix({{1, 0}, {0, 2}, {not_a_number, infinity}}), K = matrix({{4, 0}, {0, 1}});
  const auto S = sparse({{1, _}, {_, 1}, {_, _}});
  const auto [dQ, dK] = grad(sum(log(Q * K.t()).mask(S)), Q, K);
  EXPECT_TRUE(computes(dQ, oracle::matrix({{1, 0}, {0, 0.5}, {0, 0}})));
  EXPECT_TRUE(computes(dK, oracle::matrix({{0.25, 0}, {0, 1}})));
  const auto T = sparse({{4, 0}, {_, _}, {_, _}});
  EXPECT_TRUE(computes(grad(sum(sqrt(T).mask(S)), T), oracle::sparse({{0.25, 0}, {_, _}, {_, _}})));
}

TEST_P(Gradient, NeverReadsWhatASparseFactorHidBeforeItsChainWasReordered) {
  constexpr Index k = 64;
  const auto ones = [](Index m, Index n) { return dsl::Matrix<float>::full(m, n, 1, device()); };
  const auto S = sparse({{2, _, _}, {3, _, 1}, {1, _, _}, {_, _, 1}, {1, _, 1}, {1, _, _}});
  const auto X = dsl::eval(matrix({{1}, {not_a_number}, {2}}) * ones(1, k));
  const auto V = ones(k, 8), W = ones(k, 1), last = ones(8, 1);
  EXPECT_TRUE(computes(grad(sum(square(S * X * W)), W), oracle::full({1, k, 1}, 2 * k * 44)));
  EXPECT_TRUE(computes(grad(sum(square(S * X * V * last)), last),
                       oracle::full({1, 8, 1}, k * k * 2 * 8 * 44)));
  const auto v = ones(6, 1), scale = ones(1, 1);
  EXPECT_TRUE(computes(X.t() * S.t() * v * scale, oracle::full({1, k, 1}, 14)));
  const auto [of_rows, of_scale] = grad(sum(square(X.t() * S.t() * v * scale)), X, scale);
  EXPECT_TRUE(holds(std::get<1>(eval(of_rows, of_scale)), oracle::matrix({{2 * k * 14 * 14}})));
}

TEST_P(Gradient, IsSharedEvenlyAmongTies) {
  const auto A = matrix({{3, 1, 3}, {3, 3, 0}});
  const auto [of_max, of_rows, of_pairs] =
      eval(grad(max(A), A), grad(sum(row_max(A)), A), grad(sum(maximum(A, 1)), A));
  EXPECT_TRUE(holds(of_max, oracle::matrix({{0.25, 0, 0.25}, {0.25, 0.25, 0}})));
  EXPECT_TRUE(holds(of_rows, oracle::matrix({{0.5, 0, 0.5}, {0.5, 0.5, 0}})));
  EXPECT_TRUE(holds(of_pairs, oracle::matrix({{1, 0.5, 1}, {1, 1, 0}})));
}

TEST_P(Gradient, IsFiniteAtZero) {
  const auto x = vector({0, 0}), p = vector({0, 2});
  const auto [dx, dp] = grad(norm(x) + sum(abs(x) + relu(x) + pow(x, p)), x, p);
  EXPECT_TRUE(computes(dx + dp, oracle::vector({0, 0})));
}

TEST_P(Gradient, SharesTheMaskOfItsDropout) {
  const auto ones = dsl::Matrix<float>::full(9, 8, 1, device());
  const auto S = dsl::Sparse<float>::from_dense(ones);
  const dsl::Rng rng(1);
  const auto dense = dropout(ones, 0.5, rng);
  const auto sparse = dropout(S, 0.5, rng);
  const auto [d_ones, dS] = grad(sum(dense) + sum(sparse.t()), ones, S);
  const auto [kept, stored, for_dense, for_sparse] = eval(dense, sparse, d_ones, dS);
  EXPECT_TRUE(holds(for_dense, contents(kept)));
  EXPECT_TRUE(holds(for_sparse, contents(stored)));
  EXPECT_EQ(min(contents(kept)).cells[0].value, 0);
  EXPECT_EQ(max(contents(kept)).cells[0].value, 2);
}

TEST_P(Gradient, HasTheElementTypeOfItsOperand) {
  const auto x = vector({1, 2});
  EXPECT_TRUE(computes(grad(sum(square(x.cast<double>())), x), oracle::vector({2, 4})));
}

TEST_P(Gradient, IsZeroForAMaskAndUnderDetach) {
  const auto x = vector({1, 2});
  const auto S = sparse({{5}, {_}});
  const auto [dx, dS] = grad(sum(hadamard(x, detach(x)).mask(S)), x, S);
  EXPECT_TRUE(computes(dx, oracle::vector({1, 0})));
  EXPECT_TRUE(computes(dS, oracle::sparse({{0}, {_}})));
  EXPECT_TRUE(computes(grad(sum(dx), x), oracle::vector({0, 0})));
}

TEST_P(Gradient, FlowsThroughHandlesNamesAndParts) {
  const auto W = matrix({{1, 2, 3}, {4, 5, 6}});
  const auto loss = sum(square(W.named("W").col(0))) + 10 * sum(W.block(0, 0, 1, 2));
  EXPECT_TRUE(computes(grad(loss, W), oracle::matrix({{12, 10, 0}, {8, 0, 0}})));
  EXPECT_TRUE(computes(grad(loss, W.col(0)), oracle::vector({12, 8})));
  EXPECT_TRUE(computes(grad(sum(square(W)), W.block(0, 1, 2, 2).col(1)), oracle::vector({6, 12})));

  const auto S = sparse({{1, _}, {2, 3}});
  EXPECT_TRUE(computes(grad(sum(square(S)), S.values()), oracle::vector({2, 4, 6})));
  EXPECT_TRUE(computes(grad(sum(S.values().segment(1, 2)), S), oracle::sparse({{0, _}, {1, 1}})));
}

TEST_P(Gradient, TellsApartTensorsInOneMemory) {
  const auto x = vector({1, 2});
  const auto alias = dsl::Vector<float>::view(x.data(), 2, 1, device());
  EXPECT_TRUE(computes(grad(dot(x, alias), x), oracle::vector({1, 2})));
}

TEST_P(Gradient, OfNothingIsZero) {
  const auto A = random_matrix(3, 0, 1), x = matrix({{1}, {2}, {3}});
  const auto S = sparse({{_, _, _}});
  const std::vector gradients = eval(grad(sum(A.t() * x) + sum(softmax(S) * x), std::vector{A, x}));
  EXPECT_EQ(gradients.at(0).cols(), 0);
  EXPECT_TRUE(holds(gradients.at(1), oracle::matrix({{0}, {0}, {0}})));
}

TEST(GradientErrors, SayWhyALossDoesNotReadAnOperand) {
  const auto W = dsl::Matrix<float>::random(2, 2, 1).named("W");
  const dsl::Matrix<float> evaluated = 2 * W;
  for (const auto& other : {evaluated, W.clone(), dsl::Matrix<float>::view(W.data(), 2, 2, 2, 1)}) {
    EXPECT_TRUE(throws<dsl::Error>([&] { return grad(sum(other), W); },
                                   {"does not read W (2x2)", "no history"}));
  }
  EXPECT_THROW(grad(sum(W.col(0)), W.col(1)), dsl::Error);
  const dsl::Lazy hidden = relu(W);
  EXPECT_TRUE(throws<dsl::Error>([&] { return grad(sum(hidden), hidden); }, {"is an expression"}));
  EXPECT_TRUE(throws<dsl::ShapeError>([&] { return vjp(W, W.col(0), W); }, {"2x2", "2x1"}));
}

}  // namespace
}  // namespace sparsefuse_test
