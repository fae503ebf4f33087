// Operations that select or rearrange elements.
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>
#include <limits>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

SPARSEFUSE_SUITE(Structure, backends_and_variants());

TEST_P(Structure, TransposeKeepsTheKind) {
  EXPECT_TRUE(computes(vector({1, 2}).t(), oracle::matrix({{1, 2}})));
  EXPECT_TRUE(
      computes(sparse({{_, 1, 2}, {3, _, 4}}).t(), oracle::sparse({{_, 3}, {1, _}, {2, 4}})));
  EXPECT_TRUE(computes(batch({{{1, 2}}, {{3, 4}}}).t(),
                       oracle::batch({oracle::vector({1, 2}), oracle::vector({3, 4})})));
}

TEST_P(Structure, TrianglesOfADenseMatrixZeroEvenNaN) {
  const auto M = matrix({{1, 2, not_a_number}, {4, 5, 6}});
  EXPECT_TRUE(computes(tril(M), oracle::matrix({{1, 0, 0}, {4, 5, 0}})));
  EXPECT_TRUE(computes(tril(M, -1), oracle::matrix({{0, 0, 0}, {4, 0, 0}})));
  EXPECT_TRUE(computes(triu(M, 1), oracle::matrix({{0, 2, not_a_number}, {0, 0, 6}})));
}

TEST_P(Structure, TrianglesOfASparseMatrixDropEntries) {
  const auto S = sparse({{1, 2, 3}, {4, _, 6}});
  EXPECT_TRUE(computes(tril(S, 1), oracle::sparse({{1, 2, _}, {4, _, 6}})));
  EXPECT_TRUE(computes(triu(S), oracle::sparse({{1, 2, 3}, {_, _, 6}})));
}

TEST_P(Structure, TrianglesTakeAnyDiagonal) {
  constexpr Index far = std::numeric_limits<Index>::max();
  const auto M = matrix({{1, 2}, {3, 4}});
  EXPECT_TRUE(computes(tril(M, far), contents(M)));
  EXPECT_TRUE(computes(triu(M, -far), contents(M)));
  EXPECT_TRUE(computes(triu(sparse({{1, 2}, {3, 4}}), far), oracle::sparse({{_, _}, {_, _}})));
}

TEST_P(Structure, AMaskIsItsPatternWhateverItHolds) {
  const auto M = sparse({{0, not_a_number, _}});
  EXPECT_TRUE(computes(matrix({{1, 2, not_a_number}}).mask(M), oracle::sparse({{1, 2, _}})));
}

TEST_P(Structure, MaskingASparseOperandIntersects) {
  const auto S = sparse({{1, 2, _, _}}), M = sparse({{_, 0, 9, _}});
  EXPECT_TRUE(computes(S.mask(M), oracle::sparse({{_, 2, _, _}})));
  EXPECT_TRUE(computes(S.mask(!M), oracle::sparse({{1, _, _, _}})));
}

TEST_P(Structure, MaskingADenseFunctionOfASparseOperandKeepsTheWholeMask) {
  const auto S = sparse({{1, 2, _, _}}), M = sparse({{_, 9, 9, _}});
  EXPECT_TRUE(computes((S + 1).mask(M), oracle::sparse({{_, 3, 1, _}})));
  EXPECT_TRUE(computes(S.dense().mask(M), oracle::sparse({{_, 2, 0, _}})));
}

TEST_P(Structure, MaskingABatchGivesASparseBatch) {
  EXPECT_TRUE(computes(batch({{{1, 2}}, {{3, 4}}}).mask(sparse({{_, 9}})),
                       oracle::batch({oracle::sparse({{_, 2}}), oracle::sparse({{_, 4}})})));
}

TEST_P(Structure, AnExpressionCountsItsEntries) {
  const auto S = sparse({{1, 2}, {_, _}});
  EXPECT_EQ((S + S.t()).nnz(), 3);
  EXPECT_EQ((S.t() * S).nnz(), 4);
}

TEST_P(Structure, DiagStoresEveryElementOfTheVector) {
  EXPECT_TRUE(computes(diag(vector({0, 2})), oracle::sparse({{0, _}, {_, 2}})));
}

TEST_P(Structure, DiagonalIsDenseAndAsLongAsTheShorterSide) {
  EXPECT_TRUE(computes(diagonal(sparse({{_, 2, 3}, {4, 5, 6}})), oracle::vector({0, 5})));
  EXPECT_TRUE(computes(diagonal(matrix({{1, 2}, {3, 4}, {5, 6}})), oracle::vector({1, 4})));
  EXPECT_TRUE(computes(diagonal(batch({{{1, 2}, {3, 4}}, {{5, 6}, {7, 8}}})),
                       oracle::batch({oracle::vector({1, 4}), oracle::vector({5, 8})})));
}

TEST_P(Structure, OnesLikeMarksStoredEntries) {
  EXPECT_TRUE(computes(ones_like(sparse({{0, _, not_a_number}})), oracle::sparse({{1, _, 1}})));
  EXPECT_TRUE(computes(ones_like(vector({0, infinity})), oracle::vector({1, 1})));
}

TEST_P(Structure, ValuesGoByRowThenColumn) {
  const auto S = sparse({{_, 1, 2}, {3, _, _}});
  EXPECT_TRUE(computes(S.t().values(), oracle::vector({3, 1, 2})));
  EXPECT_TRUE(
      computes(S.with_values(vector({7, 8, 9}) + 1), oracle::sparse({{_, 8, 9}, {10, _, _}})));
}

TEST_P(Structure, FlattenAndUnflattenGoRowByRow) {
  const auto B = batch({{{1, 2}, {3, 4}}, {{5, 6}, {7, 8}}});
  EXPECT_TRUE(computes(flatten(B.t()), oracle::matrix({{1, 3, 2, 4}, {5, 7, 6, 8}})));
  EXPECT_TRUE(computes(unflatten(matrix({{1, 2, 3, 4}, {5, 6, 7, 8}}), 2, 2), contents(B)));
}

TEST_P(Structure, SplitAndConcatTakeAdjacentColumns) {
  const auto M = matrix({{1, 2, 3, 4}, {5, 6, 7, 8}});
  const auto heads = batch({{{1, 2}, {5, 6}}, {{3, 4}, {7, 8}}});
  EXPECT_TRUE(computes(split_cols(M, 2), contents(heads)));
  EXPECT_TRUE(computes(concat_cols(heads), contents(M)));
}

TEST_P(Structure, PartsOfAnExpressionAreLazy) {
  const auto M = matrix({{1, 2}, {3, 4}});
  const auto column = (10 * M).col(1);
  M += 1;
  EXPECT_TRUE(computes(column, oracle::vector({30, 50})));
  EXPECT_TRUE(computes((M * M).block(1, 0, 1, 2), oracle::matrix({{28, 37}})));
  EXPECT_TRUE(computes((-batch({{{1, 2}}, {{3, 4}}}))[1], oracle::matrix({{-3, -4}})));
}

TEST_P(Structure, ABlockOfASparseMatrixIsSparse) {
  const auto S = sparse({{1, _, 2}, {_, 3, _}, {4, _, 5}});
  EXPECT_TRUE(computes(S.block(1, 1, 2, 2), oracle::sparse({{3, _}, {_, 5}})));
}

TEST_P(Structure, AResultNeverSharesStorageWithAnOperandOrAnotherResult) {
  const auto M = matrix({{1, 2}});
  const auto negated = -M;
  const auto [same, first, second] = eval(M.t().t(), negated, negated);
  same += 1;
  first += 1;
  EXPECT_TRUE(holds(M, oracle::matrix({{1, 2}})));
  EXPECT_TRUE(holds(second, oracle::matrix({{-1, -2}})));
}

}  // namespace
}  // namespace sparsefuse_test
