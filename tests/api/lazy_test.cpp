// What an expression holds, when it reads it, and how deep it may be.
#include <gtest/gtest.h>

#include <cstddef>
#include <dsl/dsl.hpp>
#include <functional>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/small_stack.hpp"

namespace sparsefuse_test {
namespace {

template <int Times, class E>
auto squared_repeatedly(const E& e) {
  if constexpr (Times == 0) {
    return e;
  } else {
    return squared_repeatedly<Times - 1>(e * e);
  }
}

SPARSEFUSE_SUITE(Laziness, backends());

TEST_P(Laziness, AnExpressionKnowsItsShapeWithoutRunning) {
  const auto B = dsl::Batch<float>::zeros(5, 3, 4, device());
  const auto M = random_matrix(7, 4, 1);
  const auto plans_before = dsl::stats().plans_built;
  const auto e = B * M.t();
  EXPECT_EQ(e.batch_size(), 5);
  EXPECT_EQ(e.rows(), 3);
  EXPECT_EQ(e.cols(), 7);
  EXPECT_EQ(dsl::stats().plans_built, plans_before);
}

TEST_P(Laziness, TensorsAreReadWhenItRunsAndNumbersWhenItIsWritten) {
  const auto v = vector({1, 2});
  const dsl::Scalar<float> shift(0);
  float factor = 10;
  const auto e = factor * v + shift;
  factor = -1;
  v += factor;
  shift.set(5);
  EXPECT_TRUE(computes(e, oracle::vector({5, 15})));
}

TEST_P(Laziness, NumbersThatWereOnceEqualStayApart) {
  const auto v = vector({1, 2});
  const auto affine = [&](double a, double b) { return a * v + b; };
  EXPECT_TRUE(computes(affine(2, 2), oracle::vector({4, 6})));
  EXPECT_TRUE(computes(affine(1, 0), oracle::vector({1, 2})));
  EXPECT_TRUE(computes(affine(3, 5), oracle::vector({8, 11})));
}

TEST_P(Laziness, OperandsThatWereOnceTheSameStayApart) {
  const auto S = sparse({{1, _}}), T = sparse({{_, 2}});
  EXPECT_TRUE(computes(S + S, oracle::sparse({{2, _}})));
  EXPECT_TRUE(computes(S + T, oracle::sparse({{1, 2}})));
}

TEST_P(Laziness, LazyHoldsTensorsAndExpressionsAlike) {
  const auto v = vector({1, 2});
  const std::vector<dsl::Lazy<dsl::Vector<float>>> terms{v, -v, matrix({{0, 1}, {1, 0}}) * v};
  v += 1;
  const auto results = eval(terms);
  ASSERT_EQ(results.size(), 3U);
  EXPECT_TRUE(holds(results[0], oracle::vector({2, 3})));
  EXPECT_TRUE(holds(results[1], oracle::vector({-2, -3})));
  EXPECT_TRUE(holds(results[2], oracle::vector({3, 2})));
}

TEST_P(Laziness, SquaringFortyTimesSharesItsNodes) {
  const auto shear = matrix<double>({{1, 1}, {0, 1}});
  const auto expected = oracle::matrix({{1, 0x1p40}, {0, 1}});
  EXPECT_TRUE(computes(squared_repeatedly<40>(shear), expected));

  dsl::Lazy<dsl::Matrix<double>> power = shear;
  for (int step = 0; step < 40; ++step) power = power * power;
  EXPECT_TRUE(computes(power, expected));
  EXPECT_TRUE(computes(power.t().mask(sparse<double>({{_, _}, {1, _}})),
                       oracle::sparse({{_, _}, {0x1p40, _}})));
  EXPECT_LT(dsl::explain(options(), power).text().size(), 100'000U);
}

TEST_P(Laziness, ADeepChainIsEvaluatedWithoutRecursion) {
  on_a_small_stack([] {
    const auto step = vector({1, 2});
    dsl::Lazy<dsl::Vector<float>> chain = step;
    for (int depth = 1; depth < 10'000; ++depth) chain = chain + step;
    EXPECT_TRUE(computes(chain, oracle::vector({10'000, 20'000})));
  });
}

TEST(DeepExpression, IsDestroyedWithoutRecursion) {
  on_a_small_stack([] {
    dsl::Lazy<dsl::Vector<float>> chain = dsl::Vector<float>{1, 2}, near_the_start;
    for (int depth = 0; depth < 100'000; ++depth) {
      chain = depth % 2 == 0 ? dsl::Lazy(chain + chain) : dsl::Lazy(1 - chain);
      if (depth == 1) near_the_start = chain;
    }
    chain = dsl::Vector<float>();
    EXPECT_TRUE(holds(dsl::eval(near_the_start), oracle::vector({-1, -3})));
  });
}

}  // namespace
}  // namespace sparsefuse_test
