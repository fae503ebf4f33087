// Stacks, Kronecker products, reshapes and heads.
#include "fixtures/backend.hpp"
#include "fixtures/errors.hpp"

namespace sparsefuse_test {
namespace {

TEST(ShapeErrors, NameTheExtentsThatDoNotFit) {
  const auto A = dsl::Matrix<float>::zeros(4, 6).named("A");
  const auto B = dsl::Batch<float>::zeros(3, 2, 2);
  EXPECT_ERROR(dsl::ShapeError, hstack(A, A.t()), "hstack", "A is 4x6", "row counts 4 and 6");
  EXPECT_ERROR(dsl::ShapeError, vstack(A, A, A.t()), "column counts 6 and 4");
  EXPECT_ERROR(dsl::ShapeError, vstack(std::vector<dsl::Matrix<float>>{}), "no parts");
  EXPECT_ERROR(dsl::ShapeError, reshape(A, 5, 5), "A is 4x6", "5x5");
  EXPECT_ERROR(dsl::ShapeError, reshape(A, -4, -6), "-4x-6");
  EXPECT_ERROR(dsl::ShapeError, split_heads(A, 3, 2), "4 rows", "3 sequences");
  EXPECT_ERROR(dsl::ShapeError, split_heads(A, 2, 4), "6 columns", "4 heads");
  EXPECT_ERROR(dsl::ShapeError, merge_heads(B, 2), "3 matrices", "2 heads");
  EXPECT_ERROR(dsl::ShapeError, repeat(B, -1), "-1");
  const auto wide = dsl::Sparse<float>::from_coo(1, Index{1} << 40, {0}, {5}, {1.0F});
  EXPECT_ERROR(dsl::ShapeError, kron(wide, wide), "2^63");
  const auto I = dsl::Sparse<float>::identity(1'000'000);
  EXPECT_ERROR(dsl::MemoryError, kron(I, I), "kron", "1000000000000 entries");
}

SPARSEFUSE_SUITE(Shapes, backends_and_variants());

TEST_P(Shapes, StacksDenseParts) {
  const auto A = matrix({{1, 2}, {3, 4}});
  const auto v = vector({5, 6});
  EXPECT_TRUE(computes(hstack(A, v, -A), oracle::matrix({{1, 2, 5, -1, -2}, {3, 4, 6, -3, -4}})));
  EXPECT_TRUE(computes(vstack(hstack(A * A, v), hstack(v.t(), sum(v))),
                       oracle::matrix({{7, 10, 5}, {15, 22, 6}, {5, 6, 11}})));
  const auto twice = 2 * v;
  const dsl::Vector<float> joined = eval(vstack(twice, vector({}), max(v), twice));
  EXPECT_TRUE(holds(joined, oracle::vector({10, 12, 6, 10, 12})));
  EXPECT_TRUE(computes(hstack(batch({{{1}, {2}}, {{3}, {4}}}), twice),
                       contents(batch({{{1, 10}, {2, 12}}, {{3, 10}, {4, 12}}}))));
}

TEST_P(Shapes, AStackMayGoOverItsOwnParts) {
  const auto v = vector({1, 2, 3, 4});
  run({assign(v, vstack(10 * v.segment(2, 2), v.segment(0, 2) + 1))});
  EXPECT_TRUE(holds(v, oracle::vector({30, 40, 2, 3})));
}

TEST_P(Shapes, StacksSparseParts) {
  const auto A = sparse({{1, _}, {_, 0}}), B = sparse({{_, 2}});
  EXPECT_TRUE(computes(vstack(hstack(A, B.t()), hstack(B, sparse({{_}}))),
                       oracle::sparse({{1, _, _}, {_, 0, 2}, {_, 2, _}})));
  EXPECT_TRUE(computes(hstack(A, A.block(0, 0, 2, 0), 3 * A, A),
                       oracle::sparse({{1, _, 3, _, 1, _}, {_, 0, _, 0, _, 0}})));
  EXPECT_TRUE(computes(grad(dot(vstack(A, B, B), matrix({{1, 2}, {3, 4}, {5, 6}, {7, 8}})), B),
                       oracle::sparse({{_, 14}})));
}

TEST_P(Shapes, StacksALongList) {
  const auto X = random_matrix(70, 3, 1);
  const auto S = random_sparse(std::vector<Index>(70, 2), 5, 2);
  std::vector<dsl::Matrix<float>> rows;
  std::vector<dsl::Lazy<dsl::Sparse<float>>> columns;
  for (Index i = 0; i < 70; ++i) rows.push_back(X.row(i)), columns.emplace_back(eval(S.row(i).t()));
  EXPECT_TRUE(computes(vstack(rows), contents(X)));
  EXPECT_TRUE(computes(hstack(columns), contents(S).t()));
}

TEST_P(Shapes, KronIsSparseIfEitherFactorIs) {
  const auto A = matrix({{1, 2}, {3, 4}});
  const auto S = sparse({{_, 10}});
  EXPECT_TRUE(
      computes(kron(A, matrix({{1, 10}})), oracle::matrix({{1, 10, 2, 20}, {3, 30, 4, 40}})));
  EXPECT_TRUE(computes(kron(A, S), oracle::sparse({{_, 10, _, 20}, {_, 30, _, 40}})));
  EXPECT_TRUE(computes(kron(S, A), oracle::sparse({{_, _, 10, 20}, {_, _, 30, 40}})));
  EXPECT_TRUE(computes(kron(S.t(), -S), oracle::sparse({{_, _}, {_, -100}})));
  EXPECT_TRUE(computes(kron(vector({1, 2}), vector({1, 3})), oracle::vector({1, 3, 2, 6})));
  EXPECT_TRUE(computes(grad(sum(kron(S, A)), S), oracle::sparse({{_, 10}})));
}

TEST_P(Shapes, ReshapeKeepsRowMajorOrderInAnyLayout) {
  const auto A = matrix({{1, 2, 3}, {4, 5, 6}});
  EXPECT_TRUE(computes(reshape(A, 3, 2), oracle::matrix({{1, 2}, {3, 4}, {5, 6}})));
  EXPECT_TRUE(computes(reshape(A.t(), 2, 3) + 0, oracle::matrix({{1, 4, 2}, {5, 3, 6}})));
  EXPECT_TRUE(
      computes(reshape(-A, 3, 1, 2), contents(batch({{{-1, -2}}, {{-3, -4}}, {{-5, -6}}}))));
  const auto flat = reshape(2 * A, 6, 1);
  EXPECT_TRUE(computes(vstack(reshape(2 * A, 3, 2).col(0), flat.row(5)),
                       oracle::matrix({{2}, {6}, {10}, {12}})));
  run({assign(A.block(0, 0, 2, 2), reshape(A.block(0, 1, 2, 2).t(), 2, 2))});
  EXPECT_TRUE(holds(A, oracle::matrix({{2, 5, 3}, {3, 6, 6}})));
}

TEST_P(Shapes, HeadsVaryFastest) {
  const auto X = matrix({{1, 2}, {3, 4}, {5, 6}, {7, 8}});
  const auto heads = batch({{{1}, {3}}, {{2}, {4}}, {{5}, {7}}, {{6}, {8}}});
  EXPECT_TRUE(computes(split_heads(X, 2, 2), contents(heads)));
  EXPECT_TRUE(computes(merge_heads(heads, 2), contents(X)));
  EXPECT_TRUE(computes(repeat(batch({{{1, 2}}, {{3, 4}}}), 2),
                       contents(batch({{{1, 2}}, {{1, 2}}, {{3, 4}}, {{3, 4}}}))));
}

TEST_P(Shapes, GroupedQueryAttentionAgreesWithTheOracle) {
  EXPECT_TRUE(agrees(
      [](const auto& Q, const auto& K) {
        const auto keys = repeat(split_heads(K, 3, 2), 2);
        return merge_heads(softmax(split_heads(Q, 3, 4) * keys.t()) * keys, 4);
      },
      random_matrix(15, 24, 1), random_matrix(21, 12, 2)));
}

}  // namespace
}  // namespace sparsefuse_test
