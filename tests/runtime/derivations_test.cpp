// Patterns that are large enough to be derived in parts, on several threads.
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>
#include <map>
#include <utility>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/errors.hpp"
#include "fixtures/named_operands.hpp"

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

using ValuesByPosition = std::map<std::pair<Index, Index>, double>;

constexpr Index long_row_cols = 50'003;

/// Row i has about `percents[i]` in a hundred of its positions.
ValuesByPosition long_rows_of(const std::vector<Index>& percents, Dice& dice) {
  ValuesByPosition values;
  for (Index i = 0; i < std::ssize(percents); ++i) {
    for (Index j = 0; j < long_row_cols; ++j) {
      if (dice.below(100) < percents[i]) values[{i, j}] = static_cast<double>(1 + dice.below(9));
    }
  }
  return values;
}

dsl::Sparse<double> sparse_with(Index rows, const ValuesByPosition& values) {
  dsl::Coo<double> coo;
  for (const auto& [position, value] : values)
    coo.rows.push_back(position.first), coo.cols.push_back(position.second),
        coo.values.push_back(value);
  return dsl::Sparse<double>::from_coo(rows, long_row_cols, coo.rows, coo.cols, coo.values);
}

bool stores_in_order(const dsl::Sparse<double>& matrix, const ValuesByPosition& values) {
  const dsl::Coo<double> coo = matrix.to_coo();
  if (coo.values.size() != values.size()) return false;
  std::size_t at = 0;
  for (const auto& [position, value] : values) {
    if (std::pair(coo.rows[at], coo.cols[at]) != position || coo.values[at++] != value)
      return false;
  }
  return true;
}

TEST(LongRowsInParts, AreMergedAsMapsAre) {
  Dice dice(1);
  using Percents = std::vector<Index>;
  for (const auto& [of_a, of_b] : std::vector<std::pair<Percents, Percents>>{
           {{20}, {20}}, {{1}, {40}}, {{30}, {0}}, {{0, 30, 1, 0, 9}, {1, 1, 25, 0, 9}}}) {
    const ValuesByPosition a = long_rows_of(of_a, dice), b = long_rows_of(of_b, dice);
    ValuesByPosition sums = b, products, only_a;
    for (const auto& [position, value] : a) {
      sums[position] += value;
      if (b.contains(position)) {
        products[position] = value * b.at(position);
      } else {
        only_a[position] = value;
      }
    }
    const auto A = sparse_with(std::ssize(of_a), a), B = sparse_with(std::ssize(of_b), b);
    EXPECT_TRUE(stores_in_order(eval(library_lowering, A + B), sums));
    EXPECT_TRUE(stores_in_order(eval(library_lowering, hadamard(A, B)), products));
    EXPECT_TRUE(stores_in_order(eval(library_lowering, A.mask(!B)), only_a));
  }
}

TEST(LongRowsInParts, AreListedFromAFrontier) {
  Dice dice(2);
  const ValuesByPosition edges = long_rows_of({1, 0, 5, 60}, dice);
  const auto A = sparse_with(4, edges);
  for (const Index from : {2, 3}) {
    ValuesByPosition reached;
    for (const auto& [position, value] : edges) {
      const auto [i, j] = position;
      if ((i == 0 || i == from) && j >= 11) reached[{0, j}] += value;
    }
    const auto frontier = dsl::Sparse<double>::from_coo(1, 4, {0, 0}, {0, from}, {1.0, 1.0});
    EXPECT_TRUE(stores_in_order(eval(library_lowering, triu(frontier * A, 11)), reached));
  }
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
