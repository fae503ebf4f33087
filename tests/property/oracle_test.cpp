// The oracle's verdicts on answers that are known to be right or wrong.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "fixtures/tensors.hpp"
#include "oracle/reference.hpp"

namespace sparsefuse_test::oracle {
namespace {

Reference in_float(Reference a) {
  a.epsilon = std::numeric_limits<float>::epsilon();
  return a;
}

Reference in_double(Reference a) {
  a.epsilon = std::numeric_limits<double>::epsilon();
  return a;
}

bool is_steep(const Reference& a) { return std::ranges::any_of(a.cells, &Cell::steep); }

TEST(Oracle, DoesNotForgiveDigitsThatCancelledExactly) {
  for (const Reference& p :
       {in_float(vector({3e6, 3e6 + 1, 3e6 + 2})), in_double(vector({3e15, 3e15 + 1, 3e15 + 2}))}) {
    const Reference expected = row_sum(p - p.t()), right = vector({-3, 0, 3});
    EXPECT_TRUE(matches(right, expected));
    EXPECT_FALSE(matches(vector({-3, 0, 3.001}), expected));
    EXPECT_FALSE(matches(vector({-3, 0, 3.001}), after_rewriting(expected, right)));
  }
}

TEST(Oracle, AllowsARewriteSixteenTimesTheErrorAsWritten) {
  const Reference expected = in_float(vector({1})).within(0.01), unrewritten = vector({1.001});
  EXPECT_TRUE(matches(vector({1.015}), after_rewriting(expected, unrewritten)));
  EXPECT_FALSE(matches(vector({1.017}), after_rewriting(expected, unrewritten)));
  EXPECT_FALSE(matches(vector({1.00001}), after_rewriting(expected, vector({1}))));
}

TEST(Oracle, JudgesValuesOfAnySize) {
  EXPECT_TRUE(matches(vector({0x1p120}), square(in_float(vector({0x1p60})))));
  EXPECT_FALSE(matches(vector({0x1.01p120}), square(in_float(vector({0x1p60})))));
  EXPECT_FALSE(matches(vector({infinity}), square(in_double(vector({1e150})))));
  EXPECT_FALSE(matches(vector({0}), square(in_double(vector({1e-150})))));
  EXPECT_TRUE(matches(vector({infinity}), square(in_float(vector({1e20})))));
  EXPECT_FALSE(matches(vector({1}), square(in_float(vector({1e20})))));
}

TEST(Oracle, TakesNormsAtAnyScale) {
  EXPECT_TRUE(matches(13e200, norm(in_double(vector({5e200, 12e200})))));
  EXPECT_FALSE(matches(infinity, norm(in_double(vector({5e200, 12e200})))));
  const Reference lengths = row_norm(in_float(matrix({{5e-30, 12e-30}, {3e30, 4e30}})));
  EXPECT_TRUE(matches(vector({13e-30, 5e30}), lengths));
  EXPECT_FALSE(matches(vector({0, 5e30}), lengths));
}

TEST(Oracle, KeepsANaNThatIsNotReadOutOfAProduct) {
  const Reference X = in_float(matrix({{1, 2}, {not_a_number, infinity}}));
  const Reference expected = col_sum(in_float(sparse({{1, _}, {1, _}})) * X);
  EXPECT_TRUE(matches(matrix({{2, 4}}), expected));
  EXPECT_FALSE(matches(matrix({{not_a_number, 4}}), expected));
}

TEST(Oracle, SeesAnInfiniteSlopeOnlyWhereItCounts) {
  const Reference Z = in_double(matrix({{1, 0}, {4, 9}}));
  EXPECT_TRUE(is_steep(sum(sqrt(Z))));
  EXPECT_TRUE(is_steep(tanh(log(Z))));
  EXPECT_TRUE(is_steep(min(sqrt(Z))));
  EXPECT_FALSE(is_steep(sum(sqrt(Z + 1) / log(Z + 2))));
  EXPECT_FALSE(is_steep(sum(tril(log(Z)))));
  EXPECT_FALSE(is_steep(max(log(Z))));
  EXPECT_FALSE(is_steep(maximum(sqrt(Z), 0.5)));
  EXPECT_FALSE(is_steep(where(Z > 1, log(Z - 1), Z)));
  EXPECT_FALSE(is_steep(row_norm(Z - Z)));
}

TEST(Oracle, FactorsRegularMatricesOnly) {
  const Reference A = in_float(matrix({{4, 2}, {2, 5}})), b = in_float(vector({8, 12}));
  EXPECT_TRUE(matches(matrix({{2, 0}, {1, 2}}), cholesky(A)));
  EXPECT_TRUE(matches(vector({1, 2}), cholesky_solve(cholesky(A), b)));
  EXPECT_TRUE(matches(vector({1, 2}), solve(A, b)));
  EXPECT_FALSE(matches(vector({1, 2.001}), solve(A, b)));
  EXPECT_TRUE(matches(matrix({{0.3125, -0.125}, {-0.125, 0.25}}), inverse(A)));
  EXPECT_TRUE(matches(std::log(16.0), logdet(A)));
  EXPECT_FALSE(matches(std::log(16.01), logdet(A)));
  EXPECT_EQ(undetermined_share(inverse(in_float(matrix({{1, 2}, {2, 4}})))), 1);
}

}  // namespace
}  // namespace sparsefuse_test::oracle
