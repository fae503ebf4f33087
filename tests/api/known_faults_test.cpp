// Faults that users of similar libraries have reported. Those of size are in huge_test.cpp.
// Each test is named after the fault that it rules out.
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

SPARSEFUSE_SUITE(KnownFault, backends_and_variants());

TEST_P(KnownFault, AProductWithNoEntriesLeavesOldNaNInItsTarget) {
  const auto S = sparse({{_, _, _, _}, {_, _, _, _}});
  const auto Y = make_tensor<dsl::Matrix<float>>(oracle::full({1, 2, 3}, not_a_number), device());
  run({assign(Y, S * dsl::Matrix<float>::full(4, 3, 1, device()))});
  EXPECT_TRUE(holds(Y, oracle::full({1, 2, 3}, 0)));
}

TEST_P(KnownFault, AnInnerSizeOfZeroSkipsTheAddend) {
  const auto A = random_matrix(3, 0, 1), B = random_matrix(0, 2, 2);
  const auto C = dsl::Matrix<float>::full(3, 2, 5, device());
  EXPECT_TRUE(computes(A * B + 3 * C, oracle::full({1, 3, 2}, 15)));
  EXPECT_TRUE(computes(A * B, oracle::full({1, 3, 2}, 0)));
}

TEST_P(KnownFault, SoftmaxCrashesOnRowsWithNoEntries) {
  const auto none = dsl::Sparse<float>::from_coo(3, 5, {}, {}, {}, device());
  EXPECT_TRUE(computes(softmax(none), contents(none)));
  EXPECT_TRUE(computes(log_softmax(none), contents(none)));

  const auto one = dsl::Sparse<float>::from_coo(3, 5, {1}, {2}, {-4}, device());
  EXPECT_TRUE(
      computes(softmax(one), oracle::sparse({{_, _, _, _, _}, {_, _, 1, _, _}, {_, _, _, _, _}})));
}

TEST_P(KnownFault, ATransposeIsTakenToBeStillSorted) {
  const auto S = sparse({{_, _, 2}, {3, _, _}, {_, 5, _}});
  const auto x = vector({1, 10, 100});
  EXPECT_TRUE(computes(S.t() * x, oracle::vector({30, 500, 2})));
  EXPECT_TRUE(computes(eval(S.t()) * x, oracle::vector({30, 500, 2})));
}

TEST_P(KnownFault, DuplicatesAreMultipliedBeforeTheyAreSummed) {
  const auto S = dsl::Sparse<float>::from_coo(2, 2, {0, 1, 0}, {1, 0, 1}, {2, 4, 3}, device());
  EXPECT_TRUE(computes(hadamard(S, S), oracle::sparse({{_, 25}, {16, _}})));
}

TEST_P(KnownFault, ASparseProductRepeatsACoordinate) {
  const auto A = sparse({{3}, {4}});
  EXPECT_TRUE(computes(A.t() * A, oracle::sparse({{25}})));
}

TEST_P(KnownFault, AZeroInASparseProductIsLeftOutOfAReusedPattern) {
  const auto A = sparse({{2, 0}}), B = sparse({{1, _}, {_, 5}});
  const auto C = eval(A * B);
  EXPECT_TRUE(holds(C, oracle::sparse({{2, 0}})));

  const dsl::Plan again = dsl::compile(options(), assign(C, A * B));
  A.values().copy_from(vector({2, 3}));
  again.run();
  EXPECT_TRUE(holds(C, oracle::sparse({{2, 15}})));
}

TEST_P(KnownFault, ASparseProductFollowsTheOrderInWhichEntriesWereGiven) {
  const auto A = sparse({{2, _}, {1, 3}});
  const auto B = dsl::Sparse<float>::from_coo(2, 2, {1, 0, 1}, {1, 1, 0}, {4, 5, 7}, device());
  EXPECT_TRUE(computes(A * B, oracle::sparse({{_, 10}, {21, 17}})));
  EXPECT_TRUE(computes(dot(A * B, matrix({{1, 2}, {3, 4}})), 151));
}

TEST_P(KnownFault, AMaskedProductAssumesTheLayoutOfItsFactors) {
  const auto viewed = [](const dsl::Vector<float>& storage, Index m, Index n, Index row,
                         Index col) {
    return dsl::Matrix<float>::view(storage.data(), m, n, row, col, device());
  };
  const auto x_rows = vector({1, 2, 3, 4, 5, 6}), x_cols = vector({1, 4, 2, 5, 3, 6});
  const auto x_spaced = vector({1, -9, 2, -9, 3, -9, 4, -9, 5, -9, 6, -9});
  const auto y_rows = vector({1, 0, 2, 1, 0, 3}), y_cols = vector({1, 2, 0, 0, 1, 3});
  const auto S = sparse({{_, 1}, {1, _}});
  for (const auto& X :
       {viewed(x_rows, 2, 3, 3, 1), viewed(x_cols, 2, 3, 1, 2), viewed(x_spaced, 2, 3, 6, 2)}) {
    for (const auto& Y : {viewed(y_rows, 3, 2, 2, 1), viewed(y_cols, 3, 2, 1, 3)}) {
      EXPECT_TRUE(computes((X * Y).mask(S), oracle::sparse({{_, 11}, {14, _}})))
          << "column strides " << X.col_stride() << " and " << Y.col_stride();
    }
  }
}

TEST_P(KnownFault, ABatchStrideOfZeroLeavesOutputUnwritten) {
  const auto M = matrix({{1, 2}, {3, 4}});
  const auto repeated = dsl::Batch<float>::view(M.data(), 3, 2, 2, 0, 2, 1, device());
  const auto multiples = batch({{{1, 0}, {0, 1}}, {{2, 0}, {0, 2}}, {{3, 0}, {0, 3}}});
  const auto expected = contents(batch({{{1, 2}, {3, 4}}, {{2, 4}, {6, 8}}, {{3, 6}, {9, 12}}}));
  EXPECT_TRUE(computes(repeated * multiples, expected));
  EXPECT_TRUE(computes(M * multiples, expected));
}

TEST_P(KnownFault, SoftmaxLosesItsDigitsUnderALargeOffset) {
  const auto S = sparse({{-8'000'000, -7'999'999, -7'999'998}});
  EXPECT_TRUE(computes(log_softmax(S), oracle::sparse({{-2.4076, -1.4076, -0.4076}}).within(1e-4)));
  EXPECT_TRUE(computes(softmax(S), oracle::sparse({{0.0900, 0.2447, 0.6652}}).within(1e-4)));
}

TEST_P(KnownFault, AProductMultipliesItsOldTargetByZero) {
  const auto y = vector({not_a_number, infinity});
  run({assign(y, matrix({{1, 2}, {3, 4}}) * vector({1, 1}))});
  EXPECT_TRUE(holds(y, oracle::vector({3, 7})));
}

TEST_P(KnownFault, AnInPlaceSumWithTheTransposeRaces) {
  auto before = oracle::full({1, 600, 600}, 0), after = before;
  for_each_position(before.shape, [&](Index, Index i, Index j) {
    before.at(0, i, j).value = static_cast<double>(i + 3 * j);
    after.at(0, i, j).value = static_cast<double>(4 * (i + j));
  });
  const auto X = make_tensor<dsl::Matrix<float>>(before, device()), Y = X.clone();
  run({assign(X, X + X.t())});
  EXPECT_TRUE(holds(X, after));
  EXPECT_TRUE(holds(Y += Y.t(), after));
}

TEST_P(KnownFault, AKeptExpressionPointsAtADeadTemporary) {
  const auto A = matrix({{1, 2}, {3, 4}}), B = dsl::Matrix<float>::identity(2, device());
  const auto of_a_variable = A.t() * B;
  const auto of_a_temporary = matrix({{1, 2}, {3, 4}}).t() * B;
  const auto would_reuse_it = matrix({{9, 9}, {9, 9}});
  EXPECT_TRUE(computes(of_a_variable, oracle::matrix({{1, 3}, {2, 4}})));
  EXPECT_TRUE(computes(of_a_temporary, oracle::matrix({{1, 3}, {2, 4}})));
}

TEST_P(KnownFault, ItemsPast65536OfABatchAreWrong) {
  constexpr Index count = 70'001;
  auto x = oracle::full({count, 2, 1}, 0), b = x;
  for_each_position(x.shape, [&](Index k, Index i, Index) {
    x.at(k, i, 0).value = static_cast<double>((k + 1) * (1 + i));
    b.at(k, i, 0).value = static_cast<double>((k + 1) * (6 + i));
  });
  EXPECT_TRUE(computes(matrix({{4, 1}, {1, 3}}) * make_tensor<dsl::Batch<float>>(x, device()), b));
}

}  // namespace
}  // namespace sparsefuse_test
