// Sparse tensors: how they are made, checked and read.
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <dsl/dsl.hpp>
#include <span>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/errors.hpp"

namespace sparsefuse_test {
namespace {

using SparseF = dsl::Sparse<float>;

TEST(SparseTensor, FromCooSortsAndSumsDuplicates) {
  const auto S = SparseF::from_coo(3, 4, {2, 0, 2, 0, 2}, {3, 1, 0, 1, 3}, {1, 2, 4, 8, 16});
  const dsl::Coo<float> coo = S.to_coo();
  EXPECT_EQ(S.nnz(), 3);
  EXPECT_EQ(coo.rows, (std::vector<Index>{0, 2, 2}));
  EXPECT_EQ(coo.cols, (std::vector<Index>{1, 0, 3}));
  EXPECT_EQ(coo.values, (std::vector<float>{10, 4, 17}));
}

TEST(SparseTensor, FromCsrSortsAndSumsDuplicates) {
  EXPECT_TRUE(holds(SparseF::from_csr(3, 3, {0, 3, 3, 4}, {2, 0, 2, 1}, {1, 2, 4, 8}),
                    oracle::sparse({{2, _, 5}, {_, _, _}, {_, 8, _}})));
}

TEST(SparseTensor, ExplicitAndCancelledZerosStayStored) {
  EXPECT_TRUE(holds(SparseF::from_coo(1, 3, {0, 0, 0}, {0, 2, 2}, {0, 5, -5}),
                    oracle::sparse({{0, _, 0}})));
}

TEST(SparseTensor, FactoriesCopyAnyContiguousRange) {
  const std::vector<std::int32_t> rows{1, 0};
  const std::array<std::int64_t, 2> cols{0, 1};
  std::vector<double> values{3, 4};
  const auto S = dsl::Sparse<double>::from_coo(2, 2, rows, cols, std::span(values));
  values[0] = 99;
  EXPECT_TRUE(holds(S, oracle::sparse({{_, 4}, {3, _}})));
}

TEST(SparseTensor, FromCooRejectsBadInput) {
  EXPECT_ERROR(dsl::IndexError, SparseF::from_coo(3, 4, {0, 3}, {0, 0}, {1, 1}), "3");
  EXPECT_ERROR(dsl::IndexError, SparseF::from_coo(3, 4, {0}, {17}, {1}), "17", "4");
  EXPECT_ERROR(dsl::IndexError, SparseF::from_coo(3, 4, {-1}, {0}, {1}), "-1");
  // This column would be valid if it were cut to 32 bits.
  EXPECT_THROW(SparseF::from_coo(3, 4, {0}, {(Index{1} << 32) + 1}, {1}), dsl::IndexError);
  EXPECT_ERROR(dsl::Error, SparseF::from_coo(9, 9, {0, 1}, {0, 1}, {1, 1, 1}), "2", "3");
  EXPECT_ERROR(dsl::ShapeError, SparseF::from_coo(-3, 4, {}, {}, {}), "-3");
}

TEST(SparseTensor, FromCsrRejectsBadInput) {
  EXPECT_THROW(SparseF::from_csr(2, 2, {0, 1}, {0}, {1}), dsl::Error) << "too few offsets";
  EXPECT_THROW(SparseF::from_csr(1, 2, {0, 2}, {0, 1}, {1}), dsl::Error) << "too few values";
  EXPECT_THROW(SparseF::from_csr(1, 2, {0, 5}, {0, 1}, {1, 1}), dsl::Error) << "past the end";
  EXPECT_THROW(SparseF::from_csr(1, 2, {1, 2}, {0, 1}, {1, 1}), dsl::IndexError) << "not from 0";
  EXPECT_THROW(SparseF::from_csr(2, 2, {0, 9, 2}, {0, 1}, {1, 1}), dsl::IndexError) << "decreasing";
  EXPECT_ERROR(dsl::IndexError, SparseF::from_csr(1, 2, {0, 1}, {17}, {1}), "17");
}

template <class I>
struct SparseView : testing::Test {
  /// A 2 x 3 matrix with three entries.
  SparseF view() { return SparseF::view_csr(2, 3, offsets.data(), cols.data(), values.data()); }

  std::array<I, 3> offsets{0, 2, 3};
  std::array<I, 3> cols{0, 2, 1};
  std::array<float, 3> values{1, 2, 3};
};
using IndexWidths = testing::Types<std::int32_t, std::int64_t>;
TYPED_TEST_SUITE(SparseView, IndexWidths, );

TYPED_TEST(SparseView, SharesTheCallersValues) {
  const SparseF S = this->view();
  this->values[0] = 7;
  EXPECT_TRUE(holds(S, oracle::sparse({{7, _, 2}, {_, 3, _}})));
  S.copy_from(2 * S);
  EXPECT_EQ(this->values, (std::array<float, 3>{14, 4, 6}));
}

TYPED_TEST(SparseView, RejectsBadColumns) {
  using Cols = std::array<TypeParam, 3>;
  for (const Cols& bad : {Cols{2, 0, 1}, Cols{2, 2, 1}, Cols{0, 2, 3}, Cols{-1, 2, 1}}) {
    this->cols = bad;
    EXPECT_THROW(this->view(), dsl::IndexError) << testing::PrintToString(bad);
  }
}

TYPED_TEST(SparseView, RejectsBadOffsetsBeforeFollowingThem) {
  using Offsets = std::array<TypeParam, 3>;
  for (const Offsets& bad : {Offsets{1, 2, 3}, Offsets{0, 1'000'000, 3}, Offsets{0, -1, 3}}) {
    this->offsets = bad;
    EXPECT_THROW(this->view(), dsl::IndexError) << testing::PrintToString(bad);
  }
}

TYPED_TEST(SparseView, OfConstValuesIsReadOnly) {
  const float* values_to_read = this->values.data();
  const auto S = SparseF::view_csr(2, 3, this->offsets.data(), this->cols.data(), values_to_read);
  EXPECT_THROW(S += S, dsl::Error);
  EXPECT_THROW(S.values() += 1, dsl::Error);
  EXPECT_EQ(sum(S).value(), 6);
}

TEST(SparseTensor, FromDenseKeepsWhatIsNotZero) {
  const dsl::Matrix<double> M{{0, 2, -0.0}, {not_a_number, 0, 3}};
  EXPECT_TRUE(
      holds(dsl::Sparse<double>::from_dense(M), oracle::sparse({{_, 2, _}, {not_a_number, _, 3}})));
}

TEST(SparseTensor, IdentityStoresTheDiagonal) {
  EXPECT_TRUE(holds(SparseF::identity(2), oracle::sparse({{1, _}, {_, 1}})));
  EXPECT_EQ(SparseF::identity(0).nnz(), 0);
}

TEST(SparseTensor, ElementsAreCheckedAndZeroWhereAbsent) {
  const auto S = SparseF::from_coo(2, 3, {1}, {2}, {5});
  EXPECT_EQ(S(1, 2), 5);
  EXPECT_EQ(S(1, 1), 0);
  EXPECT_ERROR(dsl::IndexError, S(2, 0), "2");
  EXPECT_ERROR(dsl::IndexError, S(0, -1), "-1");
}

TEST(SparseTensor, ValuesAreAViewAndACloneIsNot) {
  const auto S = SparseF::identity(2);
  const SparseF clone = S.clone();
  S.values()(1) = 7;
  EXPECT_EQ(S(1, 1), 7);
  EXPECT_EQ(clone(1, 1), 1);
}

TEST(SparseTensor, AnItemOfASparseBatchIsAView) {
  const dsl::SparseBatch<float> B = dsl::Batch<float>::full(3, 2, 2, 5).mask(SparseF::identity(2));
  B[1].values() += 1;
  EXPECT_EQ(B.batch_size(), 3);
  EXPECT_EQ(B.nnz(), 2);
  EXPECT_TRUE(holds(B[1], oracle::sparse({{6, _}, {_, 6}})));
  EXPECT_TRUE(holds(B[2], oracle::sparse({{5, _}, {_, 5}})));
}

SPARSEFUSE_SUITE(ValueDependent, backends());

TEST_P(ValueDependent, PruneDropsStoredZerosOnly) {
  const auto S = sparse({{0, 2, _}, {not_a_number, -0.0, 3}});
  EXPECT_TRUE(holds(prune(S), oracle::sparse({{_, 2, _}, {not_a_number, _, 3}})));
  EXPECT_EQ(prune(S).device(), device());
  EXPECT_EQ(S.nnz(), 5);
}

TEST_P(ValueDependent, PruneRunsAnExpression) {
  EXPECT_TRUE(holds(prune(relu(sparse({{-1, 2, _}}))), oracle::sparse({{_, 2, _}})));
}

TEST_P(ValueDependent, RowArgmaxTakesTheFirstOfTies) {
  EXPECT_EQ(
      row_argmax(matrix({{1, 3, 3}, {-infinity, -infinity, -infinity}, {0, not_a_number, 9}})),
      (std::vector<Index>{1, 0, 1}));
}

TEST_P(ValueDependent, RowArgmaxSeesStoredEntriesOnly) {
  const auto S = sparse({{_, -5, -2}, {_, _, _}, {_, -infinity, _}});
  EXPECT_EQ(row_argmax(S), (std::vector<Index>{2, -1, 1}));
  EXPECT_EQ(row_argmax(-S), (std::vector<Index>{1, -1, 1}));
  EXPECT_EQ(row_argmax(random_matrix(2, 0, 1)), (std::vector<Index>{-1, -1}));
}

}  // namespace
}  // namespace sparsefuse_test
