// Sparse products need memory for their results only, and say how many entries did not fit.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstddef>
#include <dsl/dsl.hpp>
#include <string>
#include <vector>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

struct SparseProductMemory : BackendTest {
  using Sparse = dsl::Sparse<double>;

  static constexpr Index past_32_bits = (Index{1} << 31) + 10;

  static dsl::Options within_mebibytes(std::size_t count) {
    dsl::Options limited = options();
    limited.memory_limit = count << 20;
    return limited;
  }

  static Sparse ones(Index m, Index n) {
    return Sparse::from_dense(dsl::Matrix<double>::full(m, n, 1), device());
  }

  /// Rows of a column whose product with its transpose is far beyond the limits here.
  static Index tall() { return is_emulated() ? 10'000 : 300'000; }

  /// Of a full result whose every term has to be visited.
  static Index side_to_count() { return is_emulated() ? 800 : 50'000; }

  /// What the `MemoryError` says under a limit of 2 bytes for each position of an n x n result,
  /// with no separators in its numbers.
  static std::string refusal_of(const dsl::Lazy<Sparse>& expression, Index n) {
    try {
      dsl::eval(within_mebibytes(2 * n * n >> 20), expression);
    } catch (const dsl::MemoryError& error) {
      std::string message = error.what();
      std::erase(message, ',');
      return message;
    }
    return "nothing was thrown";
  }
};
INSTANTIATE_TEST_SUITE_P(, SparseProductMemory, testing::ValuesIn(backends()),
                         testing::PrintToStringParamName());

TEST_P(SparseProductMemory, DoesNotGrowWithTheColumnsOfTheResult) {
  constexpr Index last = past_32_bits - 1;
  const auto A = sparse<double>({{1, 10}, {_, _}, {_, 2}});
  const auto B =
      Sparse::from_coo(2, past_32_bits, {0, 0, 1, 1}, {7, last, 3, last}, {1, 2, 3, 4}, device());
  const auto coo = dsl::eval(within_mebibytes(1), A * B).to(dsl::cpu()).to_coo();
  EXPECT_EQ(coo.rows, (std::vector<Index>{0, 0, 0, 2, 2}));
  EXPECT_EQ(coo.cols, (std::vector<Index>{3, 7, last, 3, last}));
  EXPECT_EQ(coo.values, (std::vector<double>{30, 1, 42, 6, 8}));
}

TEST_P(SparseProductMemory, DoesNotGrowWithTheInnerSize) {
  constexpr Index last = past_32_bits - 1;
  const auto A = Sparse::from_coo(3, past_32_bits, {0, 0, 1, 2, 2}, {7, last, 5, 3, last},
                                  {1, 2, 5, 3, 4}, device());
  EXPECT_TRUE(holds(dsl::eval(within_mebibytes(1), A * A.t()),
                    oracle::sparse({{5, _, 8}, {_, 25, _}, {8, _, 25}})));
}

TEST_P(SparseProductMemory, AMaskSparesTheWholeProduct) {
  const auto column = ones(tall(), 1), identity = Sparse::identity(tall(), device());
  const auto result = dsl::eval(within_mebibytes(64), (column * column.t()).mask(identity));
  const auto actual = result.to(dsl::cpu()).to_coo();
  EXPECT_EQ(result.nnz(), tall());
  EXPECT_TRUE(actual.rows == actual.cols);
  EXPECT_TRUE(actual.values == std::vector<double>(static_cast<std::size_t>(tall()), 1));
}

TEST_P(SparseProductMemory, AMaskedSumSparesTheWholeProduct) {
  const auto column = ones(tall(), 1), identity = Sparse::identity(tall(), device());
  EXPECT_EQ(dsl::eval(within_mebibytes(64), sum((column * column.t()).mask(identity))).value(),
            tall());
}

TEST_P(SparseProductMemory, ASumSparesTheWholeProduct) {
  const auto column = ones(tall(), 1);
  EXPECT_EQ(dsl::eval(within_mebibytes(64), sum(column * column.t())).value(), tall() * tall());
}

TEST_P(SparseProductMemory, AChainTakesTheOrderThatSparesAHugeProduct) {
  constexpr Index n = 2000;
  const auto column = ones(n, 1), row = ones(1, n);
  const auto expect_reordered = [](const dsl::Lazy<Sparse>& chain, const oracle::Shape& shape) {
    EXPECT_THAT(dsl::explain(options(), chain).rewrites(),
                testing::Contains("order-product-chain"));
    const Sparse result = dsl::eval(within_mebibytes(1), chain);
    EXPECT_TRUE(matches(contents(result).dense(), oracle::full(shape, n)));
  };
  expect_reordered(column * row * ones(n, 1), {1, n, 1});
  expect_reordered(ones(1, n) * (column * row), {1, 1, n});
}

TEST_P(SparseProductMemory, AnErrorGivesTheTrueEntryCount) {
  const auto column = ones(50'000, 1);
  EXPECT_THAT(refusal_of(column * column.t(), 50'000), testing::HasSubstr("2500000000"));
}

TEST_P(SparseProductMemory, AnErrorCountsEntriesAndNotTerms) {
  const Index n = side_to_count();
  const auto columns = ones(n, 2);
  EXPECT_THAT(refusal_of(columns * columns.t(), n), testing::HasSubstr(std::to_string(n * n)));
}

TEST_P(SparseProductMemory, AnErrorCountsOnlyEntriesOutsideTheMask) {
  const Index n = side_to_count();
  const auto column = ones(n, 1), identity = Sparse::identity(n, device());
  EXPECT_THAT(refusal_of((column * column.t()).mask(!identity), n),
              testing::HasSubstr(std::to_string(n * n - n)));
}

TEST_P(SparseProductMemory, CountingTrianglesIsOneStepThatFormsNoMatrix) {
  const Index n = is_emulated() ? 200 : 600;
  const Sparse L = eval(tril(ones(n, n), -1));
  const auto count = dsl::Scalar<double>(0, device());
  const dsl::Plan plan = dsl::compile(options(), assign(count, sum((L * L.t()).mask(L))));
  const dsl::Report report = plan.explain();
  EXPECT_EQ(report.steps().size(), 1U) << report;
  EXPECT_LT(report.peak_bytes(), static_cast<std::size_t>(L.nnz()) * sizeof(double) / 4) << report;
  plan.run();
  EXPECT_EQ(count.value(), n * (n - 1) * (n - 2) / 6);
}

}  // namespace
}  // namespace sparsefuse_test
