// The reductions that are written in the others: their edge cases and their gradients.
#include <gtest/gtest.h>

#include <cmath>
#include <dsl/dsl.hpp>
#include <vector>

#include "fixtures/differences.hpp"

namespace sparsefuse_test {
namespace {

struct DerivedReductions : DifferencesTest {};
INSTANTIATE_TEST_SUITE_P(, DerivedReductions, testing::ValuesIn(backends_and_variants()),
                         testing::PrintToStringParamName());

TEST_P(DerivedReductions, SeeStoredEntriesButMeansCountAll) {
  const auto S = sparse({{-3, _, -1, _}, {_, _, _, _}, {5, _, 2, 1}, {_, _, _, 7}});
  EXPECT_TRUE(computes(row_mean(S), oracle::vector({-1, 0, 2, 1.75})));
  EXPECT_TRUE(computes(col_mean(S), oracle::matrix({{0.5, 0, 0.25, 2}})));
  EXPECT_TRUE(computes(row_min(S), oracle::vector({-3, infinity, 1, 7})));
  EXPECT_TRUE(computes(col_max(S), oracle::matrix({{5, -infinity, 2, 7}})));
  EXPECT_TRUE(computes(col_min(S), oracle::matrix({{-3, infinity, -1, 1}})));
  EXPECT_EQ(eval(trace(S)).value(), 6);
  EXPECT_TRUE(computes(trace(batch({{{1, 2}, {3, 4}}, {{5, 6}, {7, 8}}})),
                       oracle::batch({oracle::matrix({{5}}), oracle::matrix({{13}})})));
}

TEST_P(DerivedReductions, LogSumExpNeitherOverflowsNorMakesNaN) {
  const auto S = sparse<double>({{1000, 1000}, {_, _}, {-infinity, -infinity}, {_, -1000}});
  EXPECT_TRUE(
      computes(row_logsumexp(S),
               oracle::vector({1000 + std::log(2.0), -infinity, -infinity, -1000}).within(1e-12)));
  EXPECT_TRUE(computes(grad(sum(row_logsumexp(S)), S),
                       oracle::sparse({{0.5, 0.5}, {_, _}, {0, 0}, {_, 1}})));
  EXPECT_TRUE(computes(row_logsumexp(matrix({{infinity, 1}, {not_a_number, 1}})),
                       oracle::vector({infinity, not_a_number})));
}

TEST_P(DerivedReductions, HaveTheirGradients) {
  expect_agreement([](const SmallOperands& o) -> std::vector<Loss> {
    return {o.weigh(row_mean(o.S) + row_min(o.A) + row_logsumexp(o.X)),
            o.weigh(col_mean(o.B) + col_max(o.Z) + col_min(o.T)), o.weigh(exp(row_logsumexp(o.S))),
            o.weigh(trace(o.squares)), trace(o.S * o.B.t())};
  });
}

}  // namespace
}  // namespace sparsefuse_test
