// Matrices that are not positive definite, are singular or hold NaN.
#include <gtest/gtest.h>

#include <cmath>
#include <dsl/dsl.hpp>
#include <limits>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/residuals.hpp"

namespace sparsefuse_test {
namespace {

constexpr double spoiled = std::numeric_limits<double>::quiet_NaN();
constexpr double log_of_zero = -std::numeric_limits<double>::infinity();

struct FactorizationFailure : BackendTest {
  template <class Expression>
  static void expect_failure(const Expression& expression, Index index,
                             const std::vector<int>& codes) {
    try {
      static_cast<void>(eval(expression));
      ADD_FAILURE() << "nothing was thrown";
    } catch (const dsl::FactorizationError& error) {
      EXPECT_EQ(error.index(), index);
      EXPECT_EQ(error.infos(), codes);
    }
  }

  /// Good, singular at the second and at the first pivot, NaN in each column, and good.
  static dsl::Batch<double> partly_singular() {
    return batch<double>({{{2, 0}, {0, 4}},
                          {{1, 2}, {2, 4}},
                          {{0, 1}, {0, 1}},
                          {{1, 0}, {spoiled, 1}},
                          {{1, spoiled}, {0, 1}},
                          {{0, 2}, {4, 0}}});
  }
};
INSTANTIATE_TEST_SUITE_P(, FactorizationFailure, testing::ValuesIn(backends()),
                         testing::PrintToStringParamName());

TEST_P(FactorizationFailure, IsReportedAfterARuleHasChangedItsOperand) {
  const auto S = sparse({{1, _}, {_, 1}});
  const auto x = vector({1, -1});
  for (const dsl::Lowering lowering : {options().lowering, dsl::Lowering::automatic}) {
    EXPECT_THROW(dsl::eval({.lowering = lowering}, cholesky(diag(S.t() * x).dense())),
                 dsl::FactorizationError);
    EXPECT_THROW(dsl::eval({.lowering = lowering}, cholesky(-tanh(S.dense() * S))),
                 dsl::FactorizationError);
  }
}

// pytorch/pytorch#64818
TEST_P(FactorizationFailure, ASharedInfoKeepsTheFailureOfTheFirstOutput) {
  const auto A = batch({{{-1, 0}, {0, 0}}, {{1, 0}, {0, 1}}});
  const dsl::Info info;
  eval(inverse(A, info), cholesky(A, info));
  EXPECT_EQ(info.codes(), (std::vector{2, 0}));
  eval(cholesky(A, info), inverse(A, info));
  EXPECT_EQ(info.codes(), (std::vector{1, 0}));
}

TEST_P(FactorizationFailure, CholeskyTakesNanForABadPivot) {
  expect_failure(cholesky(matrix<double>({{9, 3}, {3, spoiled}})), 0, {2});
}

// pytorch/pytorch#46557
TEST_P(FactorizationFailure, TheLastMatrixIsReportedForEveryBatchSize) {
  for (const Index count : {1, 2, 3, 17}) {
    std::vector items(static_cast<std::size_t>(count), oracle::matrix({{2, 0}, {0, 4}}));
    items.back() = oracle::matrix({{1, 2}, {2, 4}});
    std::vector<int> codes(items.size());
    codes.back() = 2;
    expect_failure(inverse(make_tensor<dsl::Batch<double>>(oracle::batch(items), device())),
                   count - 1, codes);
  }
}

// 49 * (1 / 49) is not 1, so elimination by reciprocals leaves a pivot of 5e-15.
TEST_P(FactorizationFailure, EqualRowsAreSingular) {
  if (device().is_cuda() && options().lowering == dsl::Lowering::library)
    GTEST_SKIP() << "the vendor's rounding decides";
  expect_failure(inverse(matrix<double>({{49, 49}, {49, 49}})), 0, {2});
}

TEST_P(FactorizationFailure, AnInfoThatIsUsedTwiceKeepsEveryFailure) {
  const auto first = batch<double>({{{0, 0}, {0, 1}}, {{1, 0}, {0, 1}}, {{1, 0}, {0, 1}}}),
             second = batch<double>({{{1, 0}, {0, 1}}, {{1, 0}, {0, 0}}, {{1, 0}, {0, 1}}});
  const dsl::Info info;
  static_cast<void>(eval(inverse(first, info), inverse(second, info)));
  EXPECT_EQ(info.codes(), (std::vector{1, 2, 0}));
  EXPECT_THROW(eval(inverse(first, info), inverse(second[0], info)), dsl::Error);
}

TEST_P(FactorizationFailure, RowsOfVeryDifferentScalesAreNoFailure) {
  const auto x =
      eval(solve_triangular(matrix({{0x1p100, 0}, {0x1p-70, 0x1p-70}}), vector({0x1p100, 0})));
  EXPECT_TRUE(holds(x, oracle::vector({1, -1})));
}

TEST_P(FactorizationFailure, CholeskyReportsEachMatrixAndKeepsTheGoodOnes) {
  const auto a = batch<double>({{{4, 2}, {2, 5}},
                                {{1, 2}, {2, 1}},
                                {{0, 0}, {0, 1}},
                                {{1, 0}, {spoiled, 1}},
                                {{spoiled, 0}, {0, -1}},
                                {{1, 1}, {1, 1}},
                                {{4, 2}, {2, 5}}});
  const std::vector<int> codes = {0, 2, 1, 2, 1, 2, 0};
  expect_failure(cholesky(a), 1, codes);

  dsl::Info info;
  const oracle::Reference good = oracle::matrix({{2, 0}, {1, 2}});
  const oracle::Reference bad = oracle::matrix({{spoiled, spoiled}, {spoiled, spoiled}});
  EXPECT_TRUE(holds(eval(cholesky(a, info)),
                    oracle::batch({good, bad, bad, bad, bad, bad, good}).within(1e-14)));
  EXPECT_EQ(info.codes(), codes);
}

TEST_P(FactorizationFailure, InverseAndSolveReportEachMatrixAndKeepTheGoodOnes) {
  const auto a = partly_singular();
  const std::vector<int> codes = {0, 2, 1, 1, 2, 0};
  expect_failure(inverse(a), 1, codes);

  dsl::Info of_inverse, of_solve;
  const auto [inverted, x] =
      eval(inverse(a, of_inverse), solve(a, matrix<double>({{1, 0}, {0, 1}}), of_solve));
  const oracle::Reference bad = oracle::matrix({{spoiled, spoiled}, {spoiled, spoiled}});
  const oracle::Reference expected =
      oracle::batch({oracle::matrix({{0.5, 0}, {0, 0.25}}), bad, bad, bad, bad,
                     oracle::matrix({{0, 0.25}, {0.5, 0}})});
  EXPECT_TRUE(holds(inverted, expected.within(1e-14)));
  EXPECT_TRUE(holds(x, expected.within(1e-14)));
  EXPECT_EQ(of_inverse.codes(), codes);
  EXPECT_EQ(of_solve.codes(), codes);
}

TEST_P(FactorizationFailure, LogdetNeverThrows) {
  const double log_of_8 = std::log(8.0);
  const oracle::Reference found = contents(eval(logdet(partly_singular())));
  EXPECT_NEAR(found.at(0, 0, 0).value, log_of_8, 1e-14);
  EXPECT_EQ(found.at(1, 0, 0).value, log_of_zero);
  EXPECT_EQ(found.at(2, 0, 0).value, log_of_zero);
  EXPECT_TRUE(std::isnan(found.at(3, 0, 0).value));
  EXPECT_TRUE(std::isnan(found.at(4, 0, 0).value));
  EXPECT_NEAR(found.at(5, 0, 0).value, log_of_8, 1e-14);
}

TEST_P(FactorizationFailure, LargeMatricesReportTheirPivots) {
  constexpr Index n = 70;
  std::vector items(4, WideMatrix::identity(n));
  items[1](40, 40) = 0;
  items[2](65, 3) = spoiled;
  items[3](9, 9) = 0;
  items[3](50, 50) = spoiled;
  const auto a = make_tensor<dsl::Batch<double>>(batch_of(items), device());
  expect_failure(cholesky(a), 1, {0, 41, 66, 10});
  expect_failure(inverse(a), 1, {0, 41, 4, 10});
  const oracle::Reference logs = contents(eval(logdet(a)));
  EXPECT_EQ(logs.at(1, 0, 0).value, log_of_zero);
  EXPECT_TRUE(std::isnan(logs.at(3, 0, 0).value));
}

TEST_P(FactorizationFailure, ARunThatThrowsChangesNoTargetAndMayBeRepeated) {
  const auto a = matrix<double>({{1, 2}, {2, 4}}), target = matrix<double>({{7, 7}, {7, 7}});
  const auto count = vector<double>({0, 0});
  dsl::Plan plan = dsl::compile(options(), assign(count, count + 1), assign(target, inverse(a)));
  EXPECT_THROW(plan.run(), dsl::FactorizationError);
  EXPECT_TRUE(holds(count, oracle::vector({0, 0})));
  EXPECT_TRUE(holds(target, oracle::matrix({{7, 7}, {7, 7}})));

  run({assign(a, matrix<double>({{1, 2}, {3, 4}}))});
  plan.run();
  EXPECT_TRUE(holds(count, oracle::vector({1, 1})));
  EXPECT_TRUE(holds(target, oracle::matrix({{-2, 1}, {1.5, -0.5}}).within(1e-13)));
}

TEST_P(FactorizationFailure, InfoHasTheCodesOfTheLatestRun) {
  const auto a = matrix<double>({{1, 2}, {2, 4}}), target = matrix<double>({{7, 7}, {7, 7}});
  dsl::Info info;
  dsl::Plan plan = dsl::compile(options(), assign(target, cholesky(a, dsl::upper, info)));
  plan.run();
  EXPECT_EQ(info.codes(), std::vector<int>{2});

  run({assign(a, matrix<double>({{4, 2}, {2, 5}}))});
  plan.run();
  EXPECT_EQ(info.codes(), std::vector<int>{0});
  EXPECT_TRUE(holds(target, oracle::matrix({{2, 1}, {0, 2}}).within(1e-14)));
}

}  // namespace
}  // namespace sparsefuse_test
