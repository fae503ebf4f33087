// Factorizations of small matrices whose answers are known by hand.
#include <gtest/gtest.h>

#include <cmath>
#include <dsl/dsl.hpp>
#include <limits>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

SPARSEFUSE_SUITE(Factorization, backends());

constexpr double never_read = std::numeric_limits<double>::quiet_NaN();
constexpr double solve_rounding = 1e-13;

TEST_P(Factorization, CholeskyReadsOneTriangleAndZeroesTheOther) {
  const auto [l, u] = eval(cholesky(matrix<double>({{4, never_read}, {2, 5}})),
                           cholesky(matrix<double>({{4, 2}, {never_read, 5}}), dsl::upper));
  EXPECT_TRUE(holds(l, oracle::matrix({{2, 0}, {1, 2}}).within(solve_rounding)));
  EXPECT_TRUE(holds(u, oracle::matrix({{2, 1}, {0, 2}}).within(solve_rounding)));
}

TEST_P(Factorization, SolvesWithAFactorReadOneTriangle) {
  const auto l = matrix<double>({{2, never_read}, {1, 4}});
  const auto u = matrix<double>({{2, 1}, {never_read, 4}});
  const auto b = vector<double>({8, 36});
  const auto [forward, backward, from_lower, from_upper] =
      eval(solve_triangular(l, b), solve_triangular(u, b, dsl::upper), cholesky_solve(l, b),
           cholesky_solve(u, b, dsl::upper));
  EXPECT_TRUE(holds(forward, oracle::vector({4, 8}).within(solve_rounding)));
  EXPECT_TRUE(holds(backward, oracle::vector({-0.5, 9}).within(solve_rounding)));
  EXPECT_TRUE(holds(from_lower, oracle::vector({1, 2}).within(solve_rounding)));
  EXPECT_TRUE(holds(from_upper, oracle::vector({1, 2}).within(solve_rounding)));
}

TEST_P(Factorization, SolveTriangularDividesByZeroWithoutThrowing) {
  const auto x = eval(solve_triangular(matrix<double>({{2, 0}, {1, 0}}), vector<double>({8, 36})));
  EXPECT_FALSE(std::isfinite(contents(x).at(0, 1, 0).value));
}

TEST_P(Factorization, PivotsOnTheLargestEntryNotTheFirstNonzero) {
  const auto x = eval(solve(matrix<double>({{1e-20, 1}, {1, 1}}), vector<double>({1, 2})));
  EXPECT_TRUE(holds(x, oracle::vector({1, 1}).within(solve_rounding)));
}

TEST_P(Factorization, ProductsWithAnInverseOnEitherSide) {
  // Its pivots form a cycle of three rows, which is not its own inverse.
  const auto a = matrix<double>({{0, 2, 1}, {1, 0, 1}, {4, 1, 0}});
  const auto left = inverse(a) * matrix<double>({{7, 2}, {4, -1}, {6, -3}});
  const auto right = matrix<double>({{14, 5, 3}, {1, -2, 0}}) * inverse(a);
  const auto [x, y] = eval(left, right);
  EXPECT_TRUE(holds(x, oracle::matrix({{1, -1}, {2, 1}, {3, 0}}).within(solve_rounding)));
  EXPECT_TRUE(holds(y, oracle::matrix({{1, 2, 3}, {-1, 1, 0}}).within(solve_rounding)));
}

TEST_P(Factorization, TargetsMayBeTheOperands) {
  const auto a = matrix<double>({{1, 2}, {3, 4}}), s = matrix<double>({{4, 2}, {2, 5}});
  const auto b = vector<double>({5, 11});
  run({assign(a, inverse(a)), assign(b, solve(a, b)), assign(s, cholesky(s))});
  EXPECT_TRUE(holds(a, oracle::matrix({{-2, 1}, {1.5, -0.5}}).within(solve_rounding)));
  EXPECT_TRUE(holds(b, oracle::vector({1, 2}).within(solve_rounding)));
  EXPECT_TRUE(holds(s, oracle::matrix({{2, 0}, {1, 2}}).within(solve_rounding)));
}

TEST_P(Factorization, ATargetMayBeAnOperandThatEveryRowReads) {
  const auto a = batch<double>({{{2, 0}, {0, 4}}, {{1, 0}, {0, 1}}});
  const auto v = batch<double>({{{2}, {8}}, {{3}, {4}}}), s = batch<double>({{{10}}, {{100}}});
  const auto x = v.clone();
  dsl::Info info;
  run({assign(s, logdet(a)), assign(x, hadamard(solve(a, v, info), s))});
  EXPECT_TRUE(holds(x, oracle::batch({oracle::vector({10, 20}), oracle::vector({300, 400})})));
  EXPECT_NEAR(contents(s).at(0, 0, 0).value, std::log(8.0), 1e-14);
}

TEST_P(Factorization, SolvesTakeADiagonalWhoseReciprocalOverflows) {
  constexpr double tiny = 0x1p-130;
  const auto l = matrix({{tiny, 0}, {0, tiny}});
  for (const Index sides : {2, 3}) {  // on a GPU, 2 get a thread each, and 3 do not
    const auto b = dsl::Matrix<float>::full(2, sides, tiny, device());
    EXPECT_TRUE(computes(solve_triangular(l, b), oracle::full({1, 2, sides}, 1)));
  }
}

// pytorch/pytorch#196745
TEST_P(Factorization, ABatchMayOutnumberAGridDimension) {
  constexpr Index count = 70'001;
  const oracle::Reference system = oracle::matrix({{4, 1}, {1, 3}});
  const oracle::Reference adjugate = oracle::matrix({{3, -1}, {-1, 4}});
  oracle::Reference a = oracle::full({count, 2, 2}, 0), inverses = a;
  oracle::Reference b = oracle::full({count, 2, 1}, 0), solutions = b;
  oracle::for_each_position(a.shape, [&](Index k, Index i, Index j) {
    a.at(k, i, j) = system.at(0, i, j);
    inverses.at(k, i, j) = oracle::exactly(adjugate.at(0, i, j).value / 11);
    b.at(k, i, 0) = oracle::exactly(static_cast<double>((k + 1) * (6 + i)));
    solutions.at(k, i, 0) = oracle::exactly(static_cast<double>((k + 1) * (1 + i)));
  });
  const auto systems = make_tensor<dsl::Batch<double>>(a, device());
  const auto [x, inverted] =
      eval(solve(systems, make_tensor<dsl::Batch<double>>(b, device())), inverse(systems));
  EXPECT_TRUE(holds(x, solutions.within(1e-9)));
  EXPECT_TRUE(holds(inverted, inverses.within(solve_rounding)));
}

TEST_P(Factorization, OrderZeroHasADeterminantOfOne) {
  const auto a = dsl::Matrix<double>::zeros(0, 0, device());
  const auto b = dsl::Matrix<double>::zeros(0, 3, device());
  const auto [l, inverted, x, y, z, logarithm] =
      eval(cholesky(a), inverse(a), solve(a, b), cholesky_solve(a, b), solve_triangular(a, b),
           logdet(a));
  for (const auto& square : {l, inverted}) EXPECT_TRUE(square.rows() == 0 && square.cols() == 0);
  for (const auto& solved : {x, y, z}) EXPECT_TRUE(solved.rows() == 0 && solved.cols() == 3);
  EXPECT_EQ(logarithm.value(), 0);
}

TEST_P(Factorization, AnEmptyBatchGivesEmptyResults) {
  const auto a = dsl::Batch<double>::zeros(0, 2, 2, device());
  dsl::Info info;
  const auto [l, inverted, x, logs] = eval(cholesky(a, info), inverse(a), solve(a, a), logdet(a));
  for (const auto& result : {l, inverted, x, logs}) EXPECT_EQ(result.batch_size(), 0);
  EXPECT_TRUE(info.codes().empty());
}

TEST_P(Factorization, NoRightHandSidesGiveNoSolutions) {
  const auto x =
      eval(solve(matrix<double>({{1, 2}, {3, 4}}), dsl::Matrix<double>::zeros(2, 0, device())));
  EXPECT_TRUE(x.rows() == 2 && x.cols() == 0);
}

TEST(FactorizationShapes, AreCheckedWhereTheyAreWritten) {
  const auto wide = dsl::Matrix<double>::zeros(2, 3), square = dsl::Matrix<double>::zeros(3, 3);
  EXPECT_THROW(static_cast<void>(cholesky(wide)), dsl::ShapeError);
  EXPECT_THROW(static_cast<void>(inverse(wide)), dsl::ShapeError);
  EXPECT_THROW(static_cast<void>(logdet(wide)), dsl::ShapeError);
  EXPECT_THROW(static_cast<void>(solve(wide, wide)), dsl::ShapeError);
  EXPECT_THROW(static_cast<void>(solve(square, wide)), dsl::ShapeError);
  EXPECT_THROW(static_cast<void>(cholesky_solve(square, wide)), dsl::ShapeError);
  EXPECT_THROW(static_cast<void>(solve_triangular(square, wide)), dsl::ShapeError);
  const auto two = dsl::Batch<double>::zeros(2, 3, 3), three = dsl::Batch<double>::zeros(3, 3, 3);
  EXPECT_THROW(static_cast<void>(solve(two, three)), dsl::ShapeError);
}

}  // namespace
}  // namespace sparsefuse_test
