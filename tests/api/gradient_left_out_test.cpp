// What a loss leaves out gets a gradient of 0, whatever its own slope is.
#include <gtest/gtest.h>

#include <cmath>
#include <dsl/dsl.hpp>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

SPARSEFUSE_SUITE(LeftOut, backends_and_variants());

oracle::Reference about(LiteralRows rows) { return oracle::matrix(rows).within(1e-6); }

TEST_P(LeftOut, ABranchThatIsNotTaken) {
  const auto x = vector({1, 3});
  EXPECT_TRUE(computes(grad(sum(where(x > 1, log(x - 1), x)), x), oracle::vector({1, 0.5})));
  const auto y = vector<double>({-4, 0, 4, 1000});
  const auto inner = where(y > 0, sqrt(y), hadamard(y, y));
  const auto nested = where(y > 100, y, where(y < 0, -y, inner + tanh(exp(y)) * 0));
  EXPECT_TRUE(computes(grad(sum(nested), y), oracle::vector({-1, 0, 0.25, 1})));
}

TEST_P(LeftOut, ATakenBranchKeepsItsSlope) {
  const auto x = vector({0, -1, 0});
  const auto weights = vector({1, 1, 0});
  EXPECT_TRUE(computes(grad(sum(where(x >= 0, hadamard(weights, sqrt(x)), x)), x),
                       oracle::vector({infinity, 1, not_a_number})));
}

TEST_P(LeftOut, AValueThatBothBranchesShare) {
  const auto x = vector({0, 1, 4});
  const dsl::Lazy root = sqrt(x);
  const auto loss = sum(where(x > 2, root, 0)) + sum(where(x > 0, 2 * root, 1));
  EXPECT_TRUE(computes(grad(loss, x), oracle::vector({0, 1, 0.75})));
}

TEST_P(LeftOut, ABranchThatIsBroadcastOrMasked) {
  const auto u = vector({0, 2});
  const auto taken = matrix({{0, 0, 0}, {1, 0, 1}});
  const auto S = sparse({{_, _, _}, {1, 1, _}});
  const auto T = sparse({{1, _, _}, {1, 1, _}});
  const dsl::Scalar<float> zero(0, device());
  const auto [broadcast, masked, both, by_scalar, transposed] = eval(
      grad(sum(where(taken, log(u), 1)), u), grad(sum(hadamard(S, log(u))), u),
      grad(sum(where(taken, log(u), 1).mask(T)), u), grad(sum(where(zero > 0, u / zero, u)), u),
      grad(sum(where(taken.t(), log(u).t(), 1)), u));
  EXPECT_TRUE(holds(broadcast, oracle::vector({0, 1})));
  EXPECT_TRUE(holds(masked, oracle::vector({0, 1})));
  EXPECT_TRUE(holds(both, oracle::vector({0, 0.5})));
  EXPECT_TRUE(holds(by_scalar, oracle::vector({1, 1})));
  EXPECT_TRUE(holds(transposed, oracle::vector({0, 1})));
}

TEST_P(LeftOut, InASecondDerivative) {
  const auto x = vector<double>({1, 3, 2});
  const auto slope = grad(sum(square(where(x > 1, log(x - 1), x))), x);
  EXPECT_TRUE(
      computes(grad(sum(slope), x), oracle::vector({2, (1 - std::log(2.0)) / 2, 2}).within(1e-14)));
}

TEST_P(LeftOut, ByATriangleAMaximumOrAMinimum) {
  const auto Z = matrix({{1, 0}, {4, 9}});
  const auto [triangle, largest, capped, by_rows, least, rectified] =
      eval(grad(sum(tril(log(Z))), Z), grad(max(log(Z)), Z), grad(sum(minimum(rsqrt(Z), 5)), Z),
           grad(sum(row_max(log(Z))), Z), grad(min(rsqrt(Z)), Z), grad(sum(relu(log(2 * Z))), Z));
  EXPECT_TRUE(holds(triangle, about({{1, 0}, {0.25, 1.0 / 9}})));
  EXPECT_TRUE(holds(largest, about({{0, 0}, {0, 1.0 / 9}})));
  EXPECT_TRUE(holds(capped, about({{-0.5, 0}, {-1.0 / 16, -1.0 / 54}})));
  EXPECT_TRUE(holds(by_rows, about({{1, 0}, {0, 1.0 / 9}})));
  EXPECT_TRUE(holds(least, about({{0, 0}, {0, -1.0 / 54}})));
  EXPECT_TRUE(holds(rectified, about({{1, 0}, {0.25, 1.0 / 9}})));
}

TEST_P(LeftOut, AMaximumOfNaNIsNotHidden) {
  const auto x = vector({1, not_a_number});
  EXPECT_TRUE(computes(grad(max(x), x), oracle::vector({not_a_number, not_a_number})));
}

TEST_P(LeftOut, ByAPartOrADiagonal) {
  const auto Z = matrix({{1, 0}, {4, 2}});
  const auto B = batch({{{0, 0}}, {{1, 2}}});
  const auto S = sparse({{0, _}, {4, 1}});
  const auto [column, diagonal_only, summed_row, member, merged, values] =
      eval(grad(sum(log(Z).col(0)), Z), grad(sum(diagonal(log(Z))), Z),
           grad(sum(row_sum(log(Z)).segment(1, 1)), Z), grad(sum(log(B)[1]), B),
           grad(sum(flatten(log(B)).row(1)), B), grad(sum(sqrt(S).values().segment(1, 2)), S));
  EXPECT_TRUE(holds(column, oracle::matrix({{1, 0}, {0.25, 0}})));
  EXPECT_TRUE(holds(diagonal_only, oracle::matrix({{1, 0}, {0, 0.5}})));
  EXPECT_TRUE(holds(summed_row, oracle::matrix({{0, 0}, {0.25, 0.5}})));
  for (const auto& each : {member, merged})
    EXPECT_TRUE(holds(each, oracle::batch({oracle::matrix({{0, 0}}), oracle::matrix({{1, 0.5}})})));
  EXPECT_TRUE(holds(values, oracle::sparse({{0, _}, {0.25, 0.5}})));
}

TEST_P(LeftOut, ByDropout) {
  const auto Z = dsl::Matrix<float>::zeros(8, 8, device());
  const dsl::Rng rng(3);
  const auto dropped = dropout(sqrt(Z) + 1, 0.5, rng);
  const auto [kept, slopes] = eval(dropped, grad(sum(dropped), Z));
  const auto values = contents(kept).cells, gradient = contents(slopes).cells;
  for (std::size_t i = 0; i < values.size(); ++i)
    EXPECT_EQ(gradient[i].value, values[i].value == 0 ? 0 : infinity) << i;
  EXPECT_EQ(min(contents(kept)).cells[0].value, 0);
}

TEST_P(LeftOut, ByASparseFactor) {
  const auto S = sparse({{1, _}, {1, _}});
  const auto X = matrix({{1, 2}, {0, not_a_number}}), W = matrix({{1}, {1}});
  const auto T = sparse({{4, _}, {_, 0}});
  const auto [on_the_left, on_the_right, two_deep, of_sparse] =
      eval(grad(sum(S * log(X)), X), grad(sum(log(X).t() * S.t()), X),
           grad(sum(S * (log(X) * W)), X), grad(sum(S * sqrt(T)), T));
  for (const auto& each : {on_the_left, on_the_right, two_deep})
    EXPECT_TRUE(holds(each, oracle::matrix({{2, 1}, {0, 0}})));
  EXPECT_TRUE(holds(of_sparse, oracle::sparse({{0.5, _}, {_, 0}})));
}

TEST_P(LeftOut, RowsOfAProductOrASoftmax) {
  const auto X = matrix({{1, 1}, {0, not_a_number}}), W = matrix({{3}, {5}});
  const auto labels = sparse({{1, _}, {_, _}});
  const auto [for_x, for_w] = grad(sum((sqrt(X) * W).row(0)), X, W);
  const auto [dX, dW, of_softmax] = eval(for_x, for_w, grad(dot(labels, log_softmax(X)), X));
  EXPECT_TRUE(holds(dX, oracle::matrix({{1.5, 2.5}, {0, 0}})));
  EXPECT_TRUE(holds(dW, oracle::matrix({{1}, {1}})));
  EXPECT_TRUE(holds(of_softmax, about({{0.5, -0.5}, {0, 0}})));
}

TEST_P(LeftOut, ByATriangularSolve) {
  const auto L = matrix({{1, 0}, {4, 1}});
  const auto b = vector({1, 3});
  EXPECT_TRUE(computes(grad(sum(solve_triangular(sqrt(L), b, dsl::lower)), L),
                       about({{0.5, 0}, {-0.25, -0.5}})));
}

TEST(LeftOutPlans, NeedNoGuardWhereNothingIsLeftOut) {
  const auto p = dsl::Vector<float>::random(50, 1);
  const std::string text = explain(grad(sum(log(square(p - p.t()) + 1)), p)).text();
  EXPECT_EQ(text.find("where"), std::string::npos) << text;
}

}  // namespace
}  // namespace sparsefuse_test
