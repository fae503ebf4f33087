// Dropout and the random stream behind it.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <dsl/dsl.hpp>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/errors.hpp"

namespace sparsefuse_test {
namespace {

struct Dropout : BackendTest {
  static dsl::Matrix<float> ones() { return dsl::Matrix<float>::full(100, 200, 1, device()); }

  static double share_equal_to(const oracle::Reference& a, double value) {
    const auto count = std::count_if(a.cells.begin(), a.cells.end(), [&](const oracle::Cell& cell) {
      return std::abs(cell.value - value) < 1e-6;
    });
    return static_cast<double>(count) / static_cast<double>(a.cells.size());
  }

  /// Over five standard deviations of a share of 20,000 draws.
  static constexpr double sampling_error = 0.02;
};
INSTANTIATE_TEST_SUITE_P(, Dropout, testing::ValuesIn(backends_and_variants()),
                         testing::PrintToStringParamName());

TEST_P(Dropout, ZeroesAShareAndScalesTheRest) {
  const auto result = contents(eval(dropout(ones(), 0.2, dsl::Rng(1))));
  EXPECT_NEAR(share_equal_to(result, 0), 0.2, sampling_error);
  EXPECT_DOUBLE_EQ(share_equal_to(result, 0) + share_equal_to(result, 1.25), 1);
}

TEST_P(Dropout, KeepsAllAtZeroAndNoneAtOne) {
  EXPECT_TRUE(computes(dropout(ones(), 0, dsl::Rng(1)), contents(ones())));
  EXPECT_TRUE(computes(dropout(ones(), 1, dsl::Rng(1)), oracle::full({1, 100, 200}, 0)));
}

TEST_P(Dropout, RejectsWhatIsNoProbability) {
  EXPECT_ERROR(dsl::Error, dropout(ones(), 1.5, dsl::Rng(1)), "1.5");
  EXPECT_ERROR(dsl::Error, dropout(ones(), -0.5, dsl::Rng(1)), "-0.5");
  EXPECT_THROW(dropout(ones(), not_a_number, dsl::Rng(1)), dsl::Error);
}

TEST_P(Dropout, TheSeedFixesTheMaskOnEveryBackend) {
  const auto on_the_host = contents(dsl::eval({.lowering = dsl::Lowering::library},
                                              dropout(ones().to(dsl::cpu()), 0.5, dsl::Rng(1))));
  EXPECT_TRUE(computes(dropout(ones(), 0.5, dsl::Rng(1)), on_the_host));
  EXPECT_FALSE(computes(dropout(ones(), 0.5, dsl::Rng(2)), on_the_host));
}

TEST_P(Dropout, AllUsesOfOneCallShareItsMask) {
  const auto dropped = dropout(ones(), 0.5, dsl::Rng(1));
  const auto [plain, transposed, totals] = eval(dropped, dropped.t(), col_sum(dropped));
  EXPECT_TRUE(holds(transposed, contents(plain).t()));
  EXPECT_TRUE(holds(totals, col_sum(contents(plain))));
}

TEST_P(Dropout, TwoCallsAreIndependent) {
  const dsl::Rng rng(1);
  const auto X = ones();
  const auto both = contents(eval(dropout(X, 0.5, rng) + dropout(X, 0.5, rng)));
  EXPECT_NEAR(share_equal_to(both, 2), 0.5, sampling_error);
}

TEST_P(Dropout, RowsColumnsAndBatchItemsAreIndependent) {
  const auto B =
      contents(eval(dropout(dsl::Batch<float>::full(2, 150, 150, 1, device()), 0.5, dsl::Rng(1))));
  for (const auto& difference :
       {B[0] - B[1], B[0] - B[0].t(), B.block(0, 0, 149, 150) - B.block(1, 0, 149, 150),
        B.block(0, 0, 150, 149) - B.block(0, 1, 150, 149)})
    EXPECT_NEAR(share_equal_to(difference, 0), 0.5, sampling_error);
}

TEST_P(Dropout, EachRunAdvancesTheStreamAndNothingElseDoes) {
  const auto X = ones(), Y = ones();
  const auto twin = dropout(X, 0.5, dsl::Rng(1));
  const auto first = contents(eval(twin)), second = contents(eval(twin));
  EXPECT_NEAR(share_equal_to(first - second, 0), 0.5, sampling_error);

  const dsl::Plan plan = dsl::compile(options(), assign(Y, dropout(X, 0.5, dsl::Rng(1))));
  EXPECT_FALSE(plan.explain().steps().empty());
  plan.run();
  EXPECT_TRUE(holds(Y, first));
  plan.run();
  EXPECT_TRUE(holds(Y, second));
}

TEST_P(Dropout, DroppedEntriesOfASparseOperandStayStored) {
  const auto S = random_sparse(std::vector<Index>(100, 20), 200, 1);
  const auto kept = contents(eval(dropout(ones(), 0.5, dsl::Rng(1))));
  EXPECT_TRUE(computes(dropout(S, 0.5, dsl::Rng(1)), dropout(contents(S), 0.5, kept)));
}

TEST_P(Dropout, APartOrMaskOfTheResultKeepsItsPositions) {
  const auto S = random_sparse(std::vector<Index>(100, 20), 200, 1);
  const auto whole = contents(eval(dropout(ones(), 0.5, dsl::Rng(1))));
  EXPECT_TRUE(
      computes(dropout(ones(), 0.5, dsl::Rng(1)).block(7, 9, 30, 17), whole.block(7, 9, 30, 17)));
  EXPECT_TRUE(computes(dropout(ones(), 0.5, dsl::Rng(1)).mask(S), whole.mask(contents(S))));
}

}  // namespace
}  // namespace sparsefuse_test
