// Patterns that are large enough to be derived in parts, on several threads.
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/errors.hpp"

namespace sparsefuse_test {
namespace {

SPARSEFUSE_SUITE(DerivedInParts, cpu_backends());

TEST_P(DerivedInParts, AreWhatTheOracleMakes) {
  constexpr Index n = 500;
  Dice dice(1);
  std::vector<Index> long_rows(n), short_rows(n);
  for (Index i = 0; i < n; ++i)
    long_rows[i] = i % 7 == 0 ? 0 : dice.below(300), short_rows[i] = dice.below(3);
  const auto S = random_sparse(long_rows, n, 2), T = random_sparse(short_rows, n, 3);
  const auto expect_agreement = [&](const auto& formula) {
    EXPECT_TRUE(agrees(formula, S, T));
    EXPECT_TRUE(agrees(formula, T, S));
  };
  expect_agreement([](const auto& a, const auto&) { return a + a.t(); });
  expect_agreement([](const auto& a, const auto& b) { return a.t() - b; });
  expect_agreement([](const auto& a, const auto& b) { return hadamard(a, b.t() + a.t()); });
  expect_agreement([](const auto& a, const auto& b) { return tril(a.mask(!b), 3); });
  expect_agreement([](const auto& a, const auto&) { return a.block(7, 100, 450, 333); });
}

TEST(FromCooInParts, SumsDuplicatesAndNamesTheFirstFault) {
  constexpr Index count = 100'000, n = 50;
  Dice dice(1);
  std::vector<Index> rows(count), cols(count);
  std::vector<double> values(count), sums(n * n);
  for (Index entry = 0; entry < count; ++entry) {
    rows[entry] = dice.below(n), cols[entry] = dice.below(n);
    sums[rows[entry] * n + cols[entry]] += values[entry] = static_cast<double>(dice.below(100));
  }
  const dsl::Matrix<double> dense = dsl::Sparse<double>::from_coo(n, n, rows, cols, values).dense();
  EXPECT_EQ(std::vector(dense.data(), dense.data() + n * n), sums);

  cols[count / 2 - 1] = cols[count / 2] = n;
  EXPECT_ERROR(dsl::IndexError, dsl::Sparse<double>::from_coo(n, n, rows, cols, values),
               "entry 49999");
}

}  // namespace
}  // namespace sparsefuse_test
