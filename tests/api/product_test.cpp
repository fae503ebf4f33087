// Products in every mix of dense, sparse and batched operands.
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

SPARSEFUSE_SUITE(Product, backends_and_variants());

TEST_P(Product, WithADenseOperandIsDense) {
  const auto S = sparse({{1, _}, {2, 3}});
  const auto D = matrix({{1, 2}, {3, 4}});
  EXPECT_TRUE(computes(D * D, oracle::matrix({{7, 10}, {15, 22}})));
  EXPECT_TRUE(computes(S * D, oracle::matrix({{1, 2}, {11, 16}})));
  EXPECT_TRUE(computes(D * S, oracle::matrix({{5, 6}, {11, 12}})));
  EXPECT_TRUE(computes(S * vector({1, 10}), oracle::vector({1, 32})));
}

TEST_P(Product, OfSparseOperandsKeepsCancelledEntries) {
  const auto A = sparse({{1, 1}, {_, 2}}), B = sparse({{3, 4, _}, {-3, _, _}});
  EXPECT_TRUE(computes(A * B, oracle::sparse({{0, 4, _}, {-6, _, _}})));
}

TEST_P(Product, AMaskKeepsTheStructuralPatternOfSparseOperands) {
  const auto A = sparse({{1, 1}, {_, 2}}), B = sparse({{3, 4}, {-3, _}});
  const auto M = sparse({{9, _}, {9, 9}});
  EXPECT_TRUE(computes((A * B).mask(M), oracle::sparse({{0, _}, {-6, _}})));
  EXPECT_TRUE(computes((A * B).mask(!M), oracle::sparse({{_, 4}, {_, _}})));
  EXPECT_TRUE(computes((A * B.dense()).mask(M), oracle::sparse({{0, _}, {-6, 0}})));
}

TEST_P(Product, AbsentEntriesNeverMeetNaN) {
  const auto S = sparse({{2, _}, {_, _}, {_, 0}});
  const auto D = matrix({{1, 3}, {not_a_number, infinity}});
  const auto expected = oracle::matrix({{2, 6}, {0, 0}, {not_a_number, not_a_number}});
  EXPECT_TRUE(computes(S * D, expected));
  EXPECT_TRUE(computes(D.t() * S.t(), expected.t()));
}

TEST_P(Product, ADiagonalScalesWithoutSpreadingNaN) {
  const auto u = vector({2, not_a_number});
  EXPECT_TRUE(computes(diag(u) * sparse({{1, 3}, {_, 5}}) * diag(vector({10, 100})),
                       oracle::sparse({{20, 600}, {_, not_a_number}})));
}

TEST_P(Product, VectorsMakeOuterAndInnerProducts) {
  const auto u = vector({1, 2}), v = vector({3, 4});
  EXPECT_TRUE(computes(u * v.t(), oracle::matrix({{3, 4}, {6, 8}})));
  EXPECT_TRUE(computes(u.t() * v, oracle::vector({11})));
}

TEST_P(Product, SharesAMatrixAcrossABatch) {
  const auto times = [](const auto& a, const auto& b) { return a * b; };
  const auto B = dsl::Batch<float>::random(3, 5, 5, 1, device());
  const auto S = random_sparse({2, 0, 5, 1, 3}, 5, 2);
  EXPECT_TRUE(agrees(times, B, B));
  EXPECT_TRUE(agrees(times, B, random_matrix(5, 2, 3)));
  EXPECT_TRUE(agrees(times, S, B));
  EXPECT_TRUE(agrees(times, eval(B.mask(S)), random_matrix(5, 2, 3)));
}

TEST_P(Product, LargeDenseOperandsMayBeTransposedOrStrided) {
  const auto A = random_matrix<double>(130, 150, 1), B = random_matrix<double>(150, 130, 2);
  const auto every_other_column = dsl::Matrix<double>::view(A.data(), 130, 75, 150, 2, device());
  EXPECT_TRUE(agrees([](const auto& a, const auto& b) { return a.t() * b.t(); }, A, B));
  EXPECT_TRUE(agrees([](const auto& a, const auto& b) { return a * b; }, B.block(3, 0, 140, 130),
                     every_other_column));
}

}  // namespace
}  // namespace sparsefuse_test
