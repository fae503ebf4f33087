// Elementwise operations: their patterns, broadcasts and special values.
#include <gtest/gtest.h>

#include <cstddef>
#include <dsl/dsl.hpp>
#include <vector>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

SPARSEFUSE_SUITE(Elementwise, backends_and_variants());

TEST_P(Elementwise, SumsOfSparseOperandsHaveTheUnion) {
  const auto S = sparse({{1, 2, _, _}}), T = sparse({{_, 2, 5, _}});
  EXPECT_TRUE(computes(S + T, oracle::sparse({{1, 4, 5, _}})));
  EXPECT_TRUE(computes(S - T, oracle::sparse({{1, 0, -5, _}})));
  EXPECT_TRUE(computes(0 * S, oracle::sparse({{0, 0, _, _}})));
}

TEST_P(Elementwise, SumsWithAnythingDenseAreDense) {
  const auto S = sparse({{1, _}});
  EXPECT_TRUE(computes(S + 1, oracle::matrix({{2, 1}})));
  EXPECT_TRUE(computes(matrix({{5, 7}}) - S, oracle::matrix({{4, 7}})));
}

TEST_P(Elementwise, HadamardHasTheIntersection) {
  const auto S = sparse({{not_a_number, 2, _, _}}), T = sparse({{_, 3, infinity, _}});
  EXPECT_TRUE(computes(hadamard(S, T), oracle::sparse({{_, 6, _, _}})));
}

TEST_P(Elementwise, AbsentTimesAnythingIsAbsent) {
  const auto S = sparse({{2, _, _, 0}});
  const auto D = matrix({{3, not_a_number, infinity, infinity}});
  EXPECT_TRUE(computes(hadamard(D, S), oracle::sparse({{6, _, _, not_a_number}})));
  EXPECT_TRUE(computes(hadamard(S, D) + 1, oracle::matrix({{7, 1, 1, not_a_number}})));
  EXPECT_TRUE(computes((S * infinity).dense(), oracle::matrix({{infinity, 0, 0, not_a_number}})));
}

TEST_P(Elementwise, AbsentDividedByAnythingIsAbsent) {
  const auto S = sparse({{6, _, _, 1}});
  const auto D = matrix({{2, 0, not_a_number, 0}});
  EXPECT_TRUE(computes(S / D, oracle::sparse({{3, _, _, infinity}})));
  EXPECT_TRUE(computes(S / D + 1, oracle::matrix({{4, 1, 1, infinity}})));
}

TEST_P(Elementwise, DividingByAbsentDividesByZero) {
  const auto T = sparse({{2, _, 4}});
  EXPECT_TRUE(computes(sparse({{6, 1, _}}) / T, oracle::sparse({{3, infinity, _}})));
  EXPECT_TRUE(computes(1 / T, oracle::matrix({{0.5, infinity, 0.25}})));
}

TEST_P(Elementwise, ComparisonsGiveOneOrZero) {
  const auto a = vector({1, 2, 3, not_a_number}), b = vector({2, 2, 2, 2});
  const auto [less, at_most, greater, at_least, same] =
      eval(a<b, a <= b, a> b, a >= b, equal(a, b));
  EXPECT_TRUE(holds(less, oracle::vector({1, 0, 0, 0})));
  EXPECT_TRUE(holds(at_most, oracle::vector({1, 1, 0, 0})));
  EXPECT_TRUE(holds(greater, oracle::vector({0, 0, 1, 0})));
  EXPECT_TRUE(holds(at_least, oracle::vector({0, 1, 1, 0})));
  EXPECT_TRUE(holds(same, oracle::vector({0, 1, 0, 0})));
}

TEST_P(Elementwise, DenseOnlyFunctionsReadAbsentAsZero) {
  const auto S = sparse({{-2, _, 3}});
  const auto [high, low, power, is_zero] =
      eval(maximum(S, 1), minimum(S, 1), pow(2, S), equal(S, 0));
  EXPECT_TRUE(holds(high, oracle::matrix({{1, 1, 3}})));
  EXPECT_TRUE(holds(low, oracle::matrix({{-2, 0, 1}})));
  EXPECT_TRUE(holds(power, oracle::matrix({{0.25, 1, 8}}).within(1e-5)));
  EXPECT_TRUE(holds(is_zero, oracle::matrix({{0, 1, 0}})));
}

TEST_P(Elementwise, WhereIgnoresTheBranchNotTaken) {
  const auto a = matrix({{1, not_a_number, infinity}}), b = matrix({{not_a_number, 5, 6}});
  EXPECT_TRUE(computes(where(sparse({{-3, 0, _}}), a, b), oracle::matrix({{1, 5, 6}})));
}

TEST_P(Elementwise, PowFollowsTheCLibraryAtItsEdges) {
  const auto base = vector({-2, -2, -2, 0, 0, 0, not_a_number, 1, infinity});
  const auto exponent = vector({2, 3, 0.5, 0, 2, -1, 0, not_a_number, -1});
  EXPECT_TRUE(
      computes(pow(base, exponent),
               oracle::vector({4, -8, not_a_number, 1, 0, infinity, 1, 1, 0}).within(1e-5)));
}

TEST_P(Elementwise, FunctionsThatKeepZeroKeepThePattern) {
  const auto S = sparse({{-0.75, _, 0, 4}});
  const auto results = eval(std::vector<dsl::Lazy<dsl::Sparse<float>>>{
      -S, abs(S), square(S), sqrt(S), log1p(S), tanh(S), relu(S), elu(S), leaky_relu(S, 0.5)});
  const std::vector<oracle::Reference> expected{oracle::sparse({{0.75, _, 0, -4}}),
                                                oracle::sparse({{0.75, _, 0, 4}}),
                                                oracle::sparse({{0.5625, _, 0, 16}}),
                                                oracle::sparse({{not_a_number, _, 0, 2}}),
                                                oracle::sparse({{-1.386294, _, 0, 1.609438}}),
                                                oracle::sparse({{-0.635149, _, 0, 0.999329}}),
                                                oracle::sparse({{0, _, 0, 4}}),
                                                oracle::sparse({{-0.527633, _, 0, 4}}),
                                                oracle::sparse({{-0.375, _, 0, 4}})};
  for (std::size_t n = 0; n < expected.size(); ++n)
    EXPECT_TRUE(holds(results.at(n), expected[n].within(2e-6))) << "function " << n;
}

TEST_P(Elementwise, OtherFunctionsOfASparseOperandAreDense) {
  const auto S = sparse({{4, _}});
  const auto [e, l, r, s] = eval(exp(S), log(S), rsqrt(S), sigmoid(S));
  EXPECT_TRUE(holds(e, oracle::matrix({{54.59815, 1}}).within(1e-4)));
  EXPECT_TRUE(holds(l, oracle::matrix({{1.386294, -infinity}}).within(2e-6)));
  EXPECT_TRUE(holds(r, oracle::matrix({{0.5, infinity}}).within(2e-6)));
  EXPECT_TRUE(holds(s, oracle::matrix({{0.982014, 0.5}}).within(2e-6)));
}

TEST_P(Elementwise, NaNPassesThroughReluAndExtremes) {
  const auto a = vector({not_a_number, -1, 2}), b = vector({1, not_a_number, 1});
  const auto [rectified, leaky, smooth, high, low] =
      eval(relu(a), leaky_relu(a, 0.5), elu(b), maximum(a, b), minimum(a, b));
  EXPECT_TRUE(holds(rectified, oracle::vector({not_a_number, 0, 2})));
  EXPECT_TRUE(holds(leaky, oracle::vector({not_a_number, -0.5, 2})));
  EXPECT_TRUE(holds(smooth, oracle::vector({1, not_a_number, 1})));
  EXPECT_TRUE(holds(high, oracle::vector({not_a_number, not_a_number, 2})));
  EXPECT_TRUE(holds(low, oracle::vector({not_a_number, not_a_number, 1})));
}

TEST_P(Elementwise, AVectorBroadcastsAsAColumn) {
  const auto X = matrix({{1, 2}, {3, 4}});
  const auto v = vector({10, 20});
  EXPECT_TRUE(computes(X + v, oracle::matrix({{11, 12}, {23, 24}})));
  EXPECT_TRUE(computes(X + v.t(), oracle::matrix({{11, 22}, {13, 24}})));
}

TEST_P(Elementwise, AMaskedOuterSumReadsRowAndColumn) {
  const auto u = vector({1, 2}), v = vector({10, 20, 30});
  EXPECT_TRUE(computes((u + v.t()).mask(sparse({{_, 1, 1}, {1, _, _}})),
                       oracle::sparse({{_, 21, 31}, {12, _, _}})));
}

TEST_P(Elementwise, ABatchOfOneBroadcasts) {
  const auto B = batch({{{1, 2}}, {{3, 4}}});
  EXPECT_TRUE(computes(B + batch({{{10, 20}}}),
                       oracle::batch({oracle::matrix({{11, 22}}), oracle::matrix({{13, 24}})})));
  EXPECT_TRUE(computes(hadamard(sparse({{_, 2}}), B),
                       oracle::batch({oracle::sparse({{_, 4}}), oracle::sparse({{_, 8}})})));
}

TEST_P(Elementwise, ScalarExpressionsScale) {
  const auto v = vector({1, 3});
  const dsl::Scalar<float> on_the_host(8);
  EXPECT_TRUE(computes(on_the_host * v / sum(v), oracle::vector({2, 6})));
  EXPECT_EQ(((on_the_host + 1) * max(v)).value(), 27);
}

TEST_P(Elementwise, NumbersKeepTheirPrecisionInDouble) {
  EXPECT_TRUE(computes(vector<double>({1}) * 0.1, oracle::vector({0.1})));
}

TEST_P(Elementwise, CastRoundsAndWidens) {
  const auto S = sparse<double>({{0.1, _, 1e300}});
  EXPECT_TRUE(computes(S.cast<float>().cast<double>(), oracle::sparse({{0.1F, _, infinity}})));
  EXPECT_TRUE(computes(vector({1}).cast<double>() + 1e-12, oracle::vector({1 + 1e-12})));
}

}  // namespace
}  // namespace sparsefuse_test
