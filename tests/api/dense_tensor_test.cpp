// Dense tensors: factories, handles, views and parts.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <dsl/dsl.hpp>
#include <limits>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/errors.hpp"

namespace sparsefuse_test {
namespace {

TEST(DenseTensor, BracesListRows) {
  const dsl::Vector<float> v{1, 2, 3};
  EXPECT_EQ(v.size(), 3);
  EXPECT_TRUE(holds(v, oracle::vector({1, 2, 3})));

  const dsl::Matrix<double> M{{1, 2, 3}, {4, 5, 6}};
  EXPECT_EQ(M.batch_size(), 1);
  EXPECT_TRUE(holds(M, oracle::matrix({{1, 2, 3}, {4, 5, 6}})));
}

TEST(DenseTensor, RaggedRowsAreAShapeError) {
  EXPECT_ERROR(dsl::ShapeError, (dsl::Matrix<float>{{1, 2, 3}, {4, 5}}), "3", "2");
}

TEST(DenseTensor, NewTensorsAreRowMajor) {
  const auto B = dsl::Batch<float>::zeros(2, 3, 5);
  EXPECT_EQ(&B(1, 2, 3), B.data() + 28);

  const dsl::Matrix<float> transposed = dsl::Matrix<float>{{1, 2, 3}, {4, 5, 6}}.t();
  EXPECT_TRUE(std::equal(transposed.data(), transposed.data() + 6,
                         std::array<float, 6>{1, 4, 2, 5, 3, 6}.begin()));
}

TEST(DenseTensor, DefaultOnesAreEmptyOrZero) {
  EXPECT_EQ(dsl::Scalar<float>().value(), 0);
  EXPECT_EQ(dsl::Vector<float>().size(), 0);
  EXPECT_EQ(dsl::Matrix<float>().rows(), 0);
  EXPECT_EQ(dsl::Sparse<float>().nnz(), 0);
}

TEST(DenseTensor, NegativeExtentsAreAShapeError) {
  EXPECT_ERROR(dsl::ShapeError, dsl::Vector<float>::zeros(-7), "-7");
  EXPECT_ERROR(dsl::ShapeError, dsl::Matrix<float>::random(2, -7, 1), "-7");
  EXPECT_ERROR(dsl::ShapeError, dsl::Matrix<float>::identity(-7), "-7");
  EXPECT_ERROR(dsl::ShapeError, dsl::Batch<float>::full(-7, 2, 2, 1), "-7");
  float element = 0;
  EXPECT_ERROR(dsl::ShapeError, dsl::Vector<float>::view(&element, -7, 1), "-7");
}

TEST(DenseTensor, ElementAccessIsChecked) {
  const auto B = dsl::Batch<float>::zeros(2, 3, 4);
  EXPECT_ERROR(dsl::IndexError, B(7, 0, 0), "7");
  EXPECT_ERROR(dsl::IndexError, B[0](3, 0), "3");
  EXPECT_ERROR(dsl::IndexError, B[0](0, -1), "-1");
  EXPECT_ERROR(dsl::IndexError, B[0].col(0)(9), "9");
}

TEST(DenseTensor, PartsAreChecked) {
  const auto B = dsl::Batch<float>::zeros(2, 3, 4);
  EXPECT_ERROR(dsl::IndexError, B[2], "2");
  EXPECT_ERROR(dsl::IndexError, B[-1], "-1");
  EXPECT_ERROR(dsl::IndexError, B[0].col(4), "4");
  EXPECT_ERROR(dsl::IndexError, B[0].block(2, 0, 2, 1), "3x4");
  EXPECT_ERROR(dsl::IndexError, B[0].block(1, 0, std::numeric_limits<Index>::max(), 1), "3x4");
  EXPECT_EQ(B[0].block(3, 4, 0, 0).rows(), 0);
}

TEST(DenseTensor, ACopySharesStorageAndACloneDoesNot) {
  const dsl::Vector<float> v{1, 2};
  const std::vector<dsl::Vector<float>> others{v, v.named("v"), v.to(dsl::cpu()), v.clone()};
  v(0) = 9;
  EXPECT_EQ(others[0](0), 9);
  EXPECT_EQ(others[1](0), 9);
  EXPECT_EQ(others[2](0), 9);
  EXPECT_EQ(others[3](0), 1);
}

TEST(DenseTensor, AssignmentRebindsTheHandle) {
  dsl::Vector<float> x{1, 2};
  const dsl::Vector<float> before = x;
  const auto doubled = 2 * x;
  x = before + 10;
  EXPECT_TRUE(holds(x, oracle::vector({11, 12})));
  EXPECT_TRUE(holds(before, oracle::vector({1, 2})));
  EXPECT_TRUE(holds(dsl::eval(doubled), oracle::vector({2, 4})));
}

TEST(DenseTensor, InPlaceOperationsWriteTheSharedStorage) {
  const dsl::Vector<float> x{1, 2}, y{10, 20};
  const auto alias = dsl::Vector<float>::view(x.data(), 2, 1);
  x += y;
  EXPECT_TRUE(holds(alias, oracle::vector({11, 22})));
  x -= 1;
  EXPECT_TRUE(holds(alias, oracle::vector({10, 21})));
  x.copy_from(x + 2 * y);
  EXPECT_TRUE(holds(alias, oracle::vector({30, 61})));
}

TEST(DenseTensor, PartsAreViews) {
  const auto B = dsl::Batch<float>::zeros(2, 2, 3);
  B[1](0, 0) = 1;
  B[1].col(2).copy_from(dsl::Vector<float>{2, 3});
  B[0].block(1, 1, 1, 2) += 4;
  EXPECT_TRUE(holds(B[0], oracle::matrix({{0, 0, 0}, {0, 4, 4}})));
  EXPECT_TRUE(holds(B[1], oracle::matrix({{1, 0, 2}, {0, 0, 3}})));
}

TEST(DenseTensor, APartKeepsItsStorageAlive) {
  const dsl::Vector<float> column = dsl::Matrix<float>{{1, 2}, {3, 4}}.col(1);
  const dsl::Matrix<float> would_reuse_it{{9, 9}, {9, 9}};
  EXPECT_TRUE(holds(column, oracle::vector({2, 4})));
}

TEST(DenseTensor, ViewsCountStridesInElements) {
  std::array<double, 8> data{0, 1, 2, 3, 4, 5, 6, 7};
  using V = dsl::Vector<double>;
  EXPECT_TRUE(holds(V::view(&data[1], 3, 3), oracle::vector({1, 4, 7})));
  EXPECT_TRUE(holds(V::view(&data[7], 3, -2), oracle::vector({7, 5, 3})));
  EXPECT_TRUE(holds(V::view(&data[5], 3, 0), oracle::vector({5, 5, 5})));
  EXPECT_TRUE(holds(dsl::Batch<double>::view(data.data(), 2, 2, 2, 1, 2, 4)[1],
                    oracle::matrix({{1, 5}, {3, 7}})));

  dsl::Matrix<double>::view(data.data(), 2, 3, 1, 2)(1, 2) = -1;
  EXPECT_EQ(data[5], -1);
}

TEST(DenseTensor, AViewOfConstMemoryIsReadOnly) {
  const std::array<float, 4> data{1, 2, 3, 4};
  const auto M = dsl::Matrix<float>::view(data.data(), 2, 2, 2, 1);
  EXPECT_EQ(sum(M).value(), 10);
  EXPECT_THROW(M += 1, dsl::Error);
  EXPECT_THROW(M.copy_from(M.t()), dsl::Error);
  EXPECT_THROW(M.named("M").col(0) -= 1, dsl::Error);
  EXPECT_THROW(dsl::compile(assign(M, 2 * M)), dsl::Error);
  EXPECT_TRUE(holds(M, oracle::matrix({{1, 2}, {3, 4}})));
  EXPECT_TRUE(holds(M.clone() += 1, oracle::matrix({{2, 3}, {4, 5}})));
}

TEST(DenseTensor, VectorsAndColumnsConvertExplicitly) {
  const dsl::Matrix<float> M{{1, 2}, {3, 4}};
  EXPECT_TRUE(holds(dsl::Vector<float>(2 * M.block(0, 1, 2, 1)), oracle::vector({4, 8})));
  EXPECT_TRUE(holds(dsl::Matrix<float>(M.col(0)), oracle::matrix({{1}, {3}})));
  EXPECT_ERROR(dsl::ShapeError, dsl::Vector<float>(M), "2x2");
  EXPECT_ERROR(dsl::ShapeError, dsl::Vector<float>(M + M), "2x2");
}

SPARSEFUSE_SUITE(DenseFactories, backends());

TEST_P(DenseFactories, FillEveryElement) {
  EXPECT_TRUE(holds(dsl::Scalar<double>(0.1, device()), 0.1));
  EXPECT_TRUE(holds(dsl::Vector<float>::zeros(3, device()), oracle::vector({0, 0, 0})));
  EXPECT_TRUE(holds(dsl::Matrix<double>::full(2, 3, 0.1, device()), oracle::full({1, 2, 3}, 0.1)));
  EXPECT_TRUE(holds(dsl::Batch<float>::full(2, 3, 4, -5, device()), oracle::full({2, 3, 4}, -5)));
  EXPECT_TRUE(holds(dsl::Matrix<float>::identity(2, device()), oracle::matrix({{1, 0}, {0, 1}})));
  EXPECT_EQ(dsl::Matrix<float>::zeros(1, 1, device()).device(), device());
}

TEST_P(DenseFactories, ZerosIgnoreWhatTheMemoryLastHeld) {
  for (int round = 0; round < 3; ++round) {
    EXPECT_TRUE(
        holds(dsl::Vector<float>::zeros(5000, device()) += 1, oracle::full({1, 5000, 1}, 1)));
  }
}

TEST_P(DenseFactories, RandomDependsOnlyOnTheSeed) {
  const auto values = contents(random_matrix(30, 7, 1));
  EXPECT_TRUE(holds(dsl::Matrix<float>::random(30, 7, 1), values));
  EXPECT_FALSE(holds(random_matrix(30, 7, 2), values));
}

TEST_P(DenseFactories, RandomIsUniformFromMinusOneToOne) {
  std::array<int, 10> bins{};
  for (const oracle::Cell& cell : contents(random_matrix(500, 200, 1)).cells) {
    ASSERT_GE(cell.value, -1);
    ASSERT_LT(cell.value, 1);
    ++bins.at(static_cast<std::size_t>((cell.value + 1) * 5));
  }
  for (const int count : bins) EXPECT_NEAR(count, 10'000, 500);  // five standard deviations
}

}  // namespace
}  // namespace sparsefuse_test
