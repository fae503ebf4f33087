// Eigen's objects as tensors, and back. Eigen is slow to compile, so all its tests are here.
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <dsl/eigen.hpp>
#include <type_traits>
#include <utility>
#include <vector>

#include "fixtures/errors.hpp"
#include "fixtures/gpu.hpp"
#include "fixtures/tensors.hpp"
#include "oracle/reference.hpp"

namespace sparsefuse_test {
namespace {

using EigenCsr = Eigen::SparseMatrix<double, Eigen::RowMajor>;
using EigenCsc = Eigen::SparseMatrix<double>;

struct EigenDenseView : testing::Test {
  EigenDenseView() { m << 1, 2, 3, 4, 5, 6; }

  Eigen::MatrixXd m = Eigen::MatrixXd(2, 3);
};

TEST_F(EigenDenseView, IsAVectorOnlyForAColumn) {
  static_assert(std::is_same_v<decltype(dsl::view(m)), dsl::Matrix<double>>);
  static_assert(std::is_same_v<decltype(dsl::view(m.row(0))), dsl::Matrix<double>>);
  static_assert(std::is_same_v<decltype(dsl::view(m.col(0))), dsl::Vector<double>>);
  Eigen::Vector2f fixed(1, 2);
  const dsl::Vector<float> v = dsl::view(fixed);
  EXPECT_EQ(v.data(), fixed.data());
  EXPECT_TRUE(holds(v, oracle::vector({1, 2})));
}

TEST_F(EigenDenseView, FollowsEveryLayout) {
  EXPECT_TRUE(holds(dsl::view(m), oracle::matrix({{1, 2, 3}, {4, 5, 6}})));
  EXPECT_TRUE(holds(dsl::view(m.transpose()), oracle::matrix({{1, 4}, {2, 5}, {3, 6}})));
  EXPECT_TRUE(holds(dsl::view(m.block(0, 1, 2, 2)), oracle::matrix({{2, 3}, {5, 6}})));
  EXPECT_TRUE(holds(dsl::view(m.row(1)), oracle::matrix({{4, 5, 6}})));
  EXPECT_TRUE(holds(dsl::view(m.row(1).transpose()), oracle::vector({4, 5, 6})));
  EXPECT_TRUE(holds(dsl::view(m.diagonal()), oracle::vector({1, 5})));
  EXPECT_TRUE(holds(dsl::view(m.array()), oracle::matrix({{1, 2, 3}, {4, 5, 6}})));

  using Rows = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  Eigen::Map<Rows> rows(m.data(), 3, 2);
  EXPECT_TRUE(holds(dsl::view(rows), oracle::matrix({{1, 4}, {2, 5}, {3, 6}})));
  EXPECT_TRUE(holds(dsl::view(rows.col(1)), oracle::vector({4, 5, 6})));

  Eigen::MatrixXd empty(0, 3);
  EXPECT_EQ(dsl::view(empty).cols(), 3);
}

TEST_F(EigenDenseView, SharesWritesBothWays) {
  const auto right = dsl::view(m.rightCols(2));
  m(0, 1) = 20;
  right.copy_from(right.t());
  EXPECT_TRUE(holds(dsl::view(m), oracle::matrix({{1, 20, 5}, {4, 3, 6}})));
}

TEST_F(EigenDenseView, OfWhatIsConstIsReadOnly) {
  const Eigen::MatrixXd& fixed = m;
  Eigen::Map<const Eigen::VectorXd> map(m.data(), 6);
  EXPECT_ERROR(dsl::Error, dsl::view(fixed) += 1, "read-only");
  EXPECT_ERROR(dsl::Error, dsl::view(fixed.col(0)) += 1, "read-only");
  EXPECT_ERROR(dsl::Error, dsl::view(fixed.transpose()) += 1, "read-only");
  EXPECT_ERROR(dsl::Error, dsl::view(map) += 1, "read-only");
  EXPECT_EQ(sum(dsl::view(fixed)).value(), 21);
}

TEST_F(EigenDenseView, OfATemporaryMatrixKeepsIt) {
  const auto of_copy = -dsl::view(Eigen::MatrixXd(m));
  const auto of_fixed = -dsl::view(Eigen::Vector2d(7, 8));
  const double* const elements = m.data();
  EXPECT_EQ(dsl::view(std::move(m)).data(), elements);
  m = Eigen::MatrixXd::Zero(2, 3);  // takes the place of what has been freed
  EXPECT_TRUE(holds(dsl::eval(of_copy), oracle::matrix({{-1, -2, -3}, {-4, -5, -6}})));
  EXPECT_TRUE(holds(dsl::eval(of_fixed), oracle::vector({-7, -8})));
}

struct EigenSparseView : testing::Test {
  template <class Matrix>
  static Matrix uncompressed() {
    Matrix matrix(2, 3);
    matrix.insert(0, 0) = 1;
    matrix.insert(0, 2) = 0;
    matrix.insert(1, 1) = 3;
    return matrix;
  }

  template <class Matrix>
  static Matrix compressed() {
    auto matrix = uncompressed<Matrix>();
    matrix.makeCompressed();
    return matrix;
  }

  const oracle::Reference expected = oracle::sparse({{1, _, 0}, {_, 3, _}});
  EigenCsr csr = compressed<EigenCsr>();
};

TEST_F(EigenSparseView, SharesCompressedRows) {
  const dsl::Sparse<double> S = dsl::view(csr);
  EXPECT_TRUE(holds(S, expected));
  S *= 2;
  EXPECT_EQ(csr.coeff(1, 1), 6);
  EXPECT_ERROR(dsl::Error, dsl::view(std::as_const(csr)) *= 2, "read-only");
  EXPECT_EQ(dsl::view(EigenCsr(0, 0)).nnz(), 0);
}

TEST_F(EigenSparseView, SharesCompressedColumns) {
  auto columns = compressed<EigenCsc>();
  const dsl::Sparse<double> S = dsl::view(columns);
  const auto y = dsl::Vector<double>::zeros(2);
  const auto stored = dsl::Vector<double>::zeros(2);
  const dsl::Sparse<double> doubled = S.clone();
  const dsl::Plan plan =
      dsl::compile(assign(y, S * dsl::Vector<double>{1, 10, 100}),
                   assign(stored, S.values().segment(1, 2)), assign(doubled, 2 * S));
  EXPECT_TRUE(holds(S, expected));

  columns.coeffRef(0, 2) = 9;
  plan.run();
  EXPECT_TRUE(holds(y, oracle::vector({901, 30})));
  EXPECT_TRUE(holds(stored, oracle::vector({9, 3})));
  EXPECT_TRUE(holds(doubled, oracle::sparse({{2, _, 18}, {_, 6, _}})));
  EXPECT_EQ(S(0, 2), 9);
  EXPECT_EQ(S.nnz(), 3);
  EXPECT_EQ(S.to_coo().values, (std::vector<double>{1, 9, 3}));
  EXPECT_EQ(dsl::Scalar<double>(S.values().segment(1, 1)).value(), 9);
  EXPECT_EQ(row_argmax(S), (std::vector<dsl::Index>{2, 1}));
  EXPECT_EQ(to_string(S.named("S")), to_string(S.clone().named("S")));
  if (tests_have_a_gpu) {
    EXPECT_EQ(S.to(dsl::cuda())(0, 2), 9);
  }
}

TEST_F(EigenSparseView, SharesTheTransposeOfEitherOrder) {
  auto columns = compressed<EigenCsc>();
  const dsl::Sparse<double> of_columns = dsl::view(columns.transpose());
  const dsl::Sparse<double> of_rows = dsl::view(csr.transpose());
  EXPECT_EQ(of_columns.data(), columns.valuePtr());
  EXPECT_TRUE(holds(of_columns, expected.t()));
  csr.coeffRef(0, 2) = 9;
  EXPECT_TRUE(holds(of_rows, oracle::sparse({{1, _}, {_, 3}, {9, _}})));
}

TEST_F(EigenSparseView, OfColumnsHasAGradient) {
  auto columns = compressed<EigenCsc>();
  const dsl::Sparse<double> S = dsl::view(columns);
  const auto loss = sum(S * dsl::Vector<double>{1, 10, 100});
  EXPECT_TRUE(holds(dsl::eval(grad(loss, S)), oracle::sparse({{1, _, 100}, {_, 10, _}})));
  EXPECT_TRUE(holds(dsl::eval(grad(loss, S.values())), oracle::vector({1, 100, 10})));
}

TEST_F(EigenSparseView, RefusesWritesThatWouldBeLost) {
  auto columns = compressed<EigenCsc>();
  const dsl::Sparse<double> S = dsl::view(columns);
  EXPECT_ERROR(dsl::Error, S *= 2, "read-only", "column-major", "transpose");
  EXPECT_ERROR(dsl::Error, S.values() += 1, "column-major");
  EXPECT_ERROR(dsl::Error, S.values()(0) = 1, "column-major");
  EXPECT_ERROR(dsl::Error, S.data(), "column-major");
  EXPECT_ERROR(dsl::Error, dsl::to_eigen(S), "column-major");

  auto loose = uncompressed<EigenCsr>();
  EXPECT_ERROR(dsl::Error, dsl::view(loose) *= 2, "read-only", "had to be copied");
  EXPECT_ERROR(dsl::Error, dsl::view(csr.middleRows(1, 1)) *= 2, "had to be copied");
  EXPECT_EQ((dsl::view(EigenCsc(columns)) *= 2)(1, 1), 6);
}

TEST_F(EigenSparseView, CopiesWhatIsNotPlainCsrOrIsAboutToDie) {
  EigenCsr loose = csr;
  loose.reserve(Eigen::VectorXi::Constant(2, 4));
  ASSERT_FALSE(loose.isCompressed());
  EXPECT_TRUE(holds(dsl::view(loose), expected));
  EXPECT_TRUE(holds(dsl::view(csr.middleRows(1, 1)), oracle::sparse({{_, 3, _}})));

  const double* const values = csr.valuePtr();
  const dsl::Sparse<double> of_temporary = dsl::view(static_cast<EigenCsr&&>(csr));
  EXPECT_NE(of_temporary.data(), values);
  EXPECT_TRUE(holds(of_temporary, expected));
}

TEST(ToEigen, MapsDenseMemoryWithItsStrides) {
  const dsl::Matrix<double> M = {{1, 2, 3}, {4, 5, 6}};
  auto block = dsl::to_eigen(M.block(0, 1, 2, 2));
  EXPECT_EQ(block(1, 0), 5);
  block(0, 1) = 30;
  EXPECT_EQ(M(0, 2), 30);
  EXPECT_EQ(dsl::to_eigen(M.col(2)).sum(), 36);

  const auto flipped = dsl::Matrix<double>::view(M.data() + 3, 3, 2, 1, -3);
  EXPECT_EQ(dsl::to_eigen(flipped)(1, 1), 2);
  EXPECT_TRUE(holds(dsl::view(dsl::to_eigen(flipped)), contents(flipped)));
}

TEST(ToEigen, SharesSparseValuesInEitherIndexWidth) {
  std::array<std::int64_t, 3> offsets = {0, 2, 3}, cols = {0, 2, 1};
  std::array<double, 3> values = {1, 2, 3};
  const auto S = dsl::Sparse<double>::view_csr(2, 3, offsets.data(), cols.data(), values.data());
  auto wide = dsl::to_eigen<std::int64_t>(S);
  auto narrow = dsl::to_eigen(S);
  EXPECT_EQ(wide.innerIndexPtr(), cols.data());
  EXPECT_EQ(dsl::to_eigen(S).innerIndexPtr(), narrow.innerIndexPtr()) << "one copy is kept";
  narrow.coeffRef(1, 1) = 30;
  EXPECT_EQ(wide.coeff(1, 1), 30);

  for (const dsl::Sparse<double>& back : {dsl::view(wide), dsl::view(narrow)}) {
    EXPECT_EQ(back.data(), values.data());
    EXPECT_TRUE(holds(back, oracle::sparse({{1, _, 2}, {_, 30, _}})));
  }
}

TEST(ToEigen, RefusesIndicesThatAreTooNarrow) {
  constexpr dsl::Index far = dsl::Index{1} << 33;
  const auto S = dsl::Sparse<double>::from_coo(1, far + 1, {0}, {far}, {5});
  EXPECT_ERROR(dsl::IndexError, dsl::to_eigen(S), "32-bit", "to_eigen<std::int64_t>");
  EXPECT_EQ(dsl::to_eigen<std::int64_t>(S).coeff(0, far), 5);
}

TEST(GpuToEigen, IsRefused) {
  if (!tests_have_a_gpu) GTEST_SKIP() << "the CUDA backend is not built";
  const auto M = dsl::Matrix<double>::zeros(2, 2, dsl::cuda());
  EXPECT_ERROR(dsl::DeviceError, dsl::to_eigen(M), "on cuda:0", ".to(dsl::cpu())");
  EXPECT_ERROR(dsl::DeviceError, dsl::to_eigen(M.col(0)), "on cuda:0");
  EXPECT_ERROR(dsl::DeviceError, dsl::to_eigen(dsl::Sparse<double>::identity(2, dsl::cuda())),
               "on cuda:0");
}

}  // namespace
}  // namespace sparsefuse_test
