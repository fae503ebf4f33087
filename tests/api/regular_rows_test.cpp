// Bands and grids, whose runs of like rows a CPU kernel takes a vector of rows at a time.
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>
#include <numeric>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/bands.hpp"
#include "runtime/patterns/shifted_rows.hpp"

namespace sparsefuse_test {
namespace {

SPARSEFUSE_SUITE(RegularRows, cpu_backends());

TEST(RegularRuns, AreLongEnoughAndOfShortRows) {
  // Column 11 is missing, so rows 10 and 11 are shorter than the rest.
  const auto band = broken_band<float>(16, 17, {0, 1}, 12);
  EXPECT_EQ(*regular_runs(pattern_in(band)),
            (dsl::detail::RowMarks{10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, 0, 0, 0, 0, 0}));

  std::vector<Index> diagonals(dsl::detail::longest_regular_row + 1);
  std::iota(diagonals.begin(), diagonals.end(), 0);
  EXPECT_TRUE(regular_runs(pattern_in(broken_band<float>(50, 100, diagonals, 1000)))->empty());
  diagonals.pop_back();
  EXPECT_FALSE(regular_runs(pattern_in(broken_band<float>(50, 100, diagonals, 1000)))->empty());
}

/// It has runs that are cut by gaps, by tiles and by their greatest length, and empty rows.
template <class T>
dsl::Sparse<T> tall_band() {
  return broken_band<T>(620, 560, {-30, -1, 0, 2, 7}, 397);
}

TEST_P(RegularRows, ProductsAndTotals) {
  const auto check = []<class T>(T) {
    const auto S = tall_band<T>();
    const auto X = random_matrix<T>(S.cols(), 3, 1), U = random_matrix<T>(S.rows(), 2, 2);
    const dsl::Vector<T> x = X.col(0).clone(), u = U.col(0).clone();
    const auto residual = [](const auto& A, const auto& v, const auto& b) { return b - A * v; };
    EXPECT_TRUE(agrees(residual, S, x, u));
    EXPECT_TRUE(agrees(residual, S, X.col(1), U.col(1)));
    EXPECT_TRUE(agrees(residual, dsl::eval(S.t()), u, x));
    EXPECT_TRUE(agrees([](const auto& A, const auto& v,
                          const auto& w) { return dot(w, A * v) + max(A * v) + min(A * v); },
                       S, x, u));
    EXPECT_TRUE(agrees([](const auto& A, const auto& w) { return A.t() * w; }, S, u));
  };
  check(float{});
  check(double{});
}

TEST_P(RegularRows, ValuesOfEntries) {
  const auto S = tall_band<float>(), other = broken_band<float>(620, 560, {0, 2, 5}, 101);
  const auto D = random_matrix(S.rows(), S.cols(), 1);
  const auto u = dsl::Vector<float>::random(S.rows(), 2),
             v = dsl::Vector<float>::random(S.cols(), 3);
  EXPECT_TRUE(agrees(
      [](const auto& A, const auto& a, const auto& b) { return softmax((a + b.t()).mask(A)); }, S,
      u, v));
  EXPECT_TRUE(agrees([](const auto& A) { return row_max(A); }, S));
  EXPECT_TRUE(agrees([](const auto& A, const auto& B) { return hadamard(A, B); }, S, D));
  EXPECT_TRUE(agrees([](const auto& A, const auto& B, const auto& b) { return (A + 2 * B) * b; }, S,
                     other, v));
  EXPECT_TRUE(agrees([](const auto& A, const auto& B) { return tril(B, 1).mask(A); }, S, D));
  EXPECT_TRUE(
      computes(S.cast<double>() * v.cast<double>(), (contents(S) * contents(v)).within(1e-12)));
}

TEST_P(RegularRows, BatchesAndWritesInPlace) {
  const auto S = tall_band<double>();
  const auto x = dsl::Batch<double>::random(3, S.cols(), 1, 1);
  EXPECT_TRUE(
      agrees([](const auto& A, const auto& v) { return softmax(hadamard(A, v.t())) * v; }, S, x));

  const oracle::Reference before = contents(S);
  const auto sums = dsl::Matrix<double>::zeros(S.rows(), 2);
  run({assign(S, softmax(S)), assign(sums.col(1), row_sum(S))});
  EXPECT_TRUE(holds(S, softmax(before)));
  EXPECT_TRUE(holds(sums.col(1), row_sum(before)));
  EXPECT_EQ(max(abs(sums.col(0))).value(), 0);
}

TEST_P(RegularRows, DropWhatOtherRowsWould) {
  const auto S = tall_band<float>();
  const auto ones = dsl::Vector<float>::full(S.cols(), 1);
  const auto [kept, sums] = [&] {
    const dsl::Lazy dropped = dropout(S, 0.5, dsl::Rng(7));
    return eval(dropped, dropped * ones);
  }();
  const auto expected =
      dsl::eval({.lowering = dsl::Lowering::library}, dropout(S, 0.5, dsl::Rng(7)));
  EXPECT_TRUE(holds(kept, contents(expected)));
  EXPECT_TRUE(holds(sums, row_sum(contents(expected))));
}

}  // namespace
}  // namespace sparsefuse_test
