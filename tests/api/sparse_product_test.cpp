// What a product of two sparse operands holds, for every kind of operand.
#include <gtest/gtest.h>

#include <cstddef>
#include <cstring>
#include <dsl/dsl.hpp>
#include <numeric>
#include <vector>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

struct SparseProduct : BackendTest {
  /// Whether the library and the oracle agree on a product with no mask and with either kind.
  template <class A, class B, class M>
  static void expect_whole_and_masked(const A& a, const B& b, const M& mask) {
    const oracle::Reference whole = contents(eval(a)) * contents(eval(b));
    EXPECT_TRUE(computes(a * b, whole));
    EXPECT_TRUE(computes((a * b).mask(mask), whole.mask(contents(mask))));
    EXPECT_TRUE(computes((a * b).mask(!mask), whole.mask(!contents(mask))));
  }

  /// A view of the same entries through 64-bit indices, valid until the test ends.
  dsl::Sparse<float> with_wide_indices(const dsl::Sparse<float>& S) {
    const dsl::Coo<float> coo = S.to(dsl::cpu()).to_coo();
    std::vector<Index> offsets(static_cast<std::size_t>(S.rows()) + 1);
    for (const Index row : coo.rows) ++offsets[static_cast<std::size_t>(row) + 1];
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    return dsl::Sparse<float>::view_csr(S.rows(), S.cols(), on_the_device(offsets),
                                        on_the_device(coo.cols), S.values().data(), device());
  }

 private:
  /// Only tensors can be put on a device, so the indices travel as the bits of doubles.
  const Index* on_the_device(const std::vector<Index>& indices) {
    const auto bits = dsl::Vector<double>::zeros(std::ssize(indices));
    std::memcpy(bits.data(), indices.data(), indices.size() * sizeof(Index));
    return reinterpret_cast<const Index*>(index_arrays_.emplace_back(bits.to(device())).data());
  }

  std::vector<dsl::Vector<double>> index_arrays_;
};
INSTANTIATE_TEST_SUITE_P(, SparseProduct, testing::ValuesIn(backends_and_variants()),
                         testing::PrintToStringParamName());

TEST_P(SparseProduct, OfTinyOperandsInEitherPrecision) {
  const auto A = oracle::sparse({{_, 1, 2}, {3, _, _}, {4, 5, _}});
  const auto B = oracle::sparse({{_, 2}, {_, _}, {4, _}});
  const auto expected = oracle::sparse({{8, _}, {_, 6}, {_, 8}});
  const auto in_float = [](const auto& a) { return make_tensor<dsl::Sparse<float>>(a, device()); };
  const auto in_double = [](const auto& a) {
    return make_tensor<dsl::Sparse<double>>(a, device());
  };
  EXPECT_TRUE(computes(in_float(A) * in_float(B), expected));
  EXPECT_TRUE(computes(in_double(A) * in_double(B), expected));
}

TEST_P(SparseProduct, OfADenseMatrixsNonzerosWithTheirTranspose) {
  const auto Z = dsl::Sparse<float>::from_dense(matrix({{1, 0, 2}, {0, 0, 0}, {0, 3, 4}}));
  EXPECT_TRUE(computes(Z * Z.t(), oracle::sparse({{5, _, 8}, {_, _, _}, {8, _, 25}})));
  EXPECT_TRUE(computes(Z.t() * Z, oracle::sparse({{1, _, 2}, {_, 9, 12}, {2, 12, 20}})));
}

TEST_P(SparseProduct, StoresZerosThatCancelOrWereStored) {
  const auto A = sparse({{1, -1, _}, {_, _, 0}}), B = sparse({{2, 0, _}, {2, _, _}, {_, _, 7}});
  const auto M = sparse({{0, _, 0}, {_, 0, 0}});
  EXPECT_TRUE(computes(A * B, oracle::sparse({{0, 0, _}, {_, _, 0}})));
  EXPECT_TRUE(computes((A * B).mask(M), oracle::sparse({{0, _, _}, {_, _, 0}})));
  EXPECT_TRUE(computes((A * B).mask(!M), oracle::sparse({{_, 0, _}, {_, _, _}})));
}

TEST_P(SparseProduct, IsNotFiniteOnlyWhereATermIsNot) {
  // The last row reuses the columns that the rows before it spoil.
  const auto A = sparse({{not_a_number, 1, _}, {_, 0, infinity}, {_, 2, _}});
  const auto B = sparse({{1, _, _, _}, {3, 4, infinity, _}, {_, _, _, -5}});
  const auto expected = oracle::sparse(
      {{not_a_number, 4, infinity, _}, {0, 0, not_a_number, -infinity}, {6, 8, infinity, _}});
  const auto finite = sparse({{_, 1, _, 1}, {1, 1, _, _}, {1, 1, _, 1}});
  const auto transposed = eval(B.t());
  EXPECT_TRUE(computes(A * B, expected));
  EXPECT_TRUE(computes((A * B).mask(!finite), expected.mask(!contents(finite))));
  EXPECT_TRUE(computes((A * transposed.t()).mask(finite), expected.mask(contents(finite))));
  EXPECT_TRUE(computes(sum((A * B).mask(finite)), 18));
  EXPECT_TRUE(computes(sum((A * transposed.t()).mask(finite)), 18));
}

TEST_P(SparseProduct, ASumIgnoresValuesThatMeetNoEntry) {
  const auto A = sparse({{2, not_a_number, _}}), B = sparse({{3, 4}, {_, _}, {infinity, _}});
  EXPECT_TRUE(computes(sum(A * B), 14));
}

TEST_P(SparseProduct, OfOperandsOrUnderMasksWithNoEntries) {
  const auto S = random_sparse({0, 3, 0, 0, 2}, 5, 1), none = random_sparse({0, 0, 0, 0, 0}, 5, 2);
  expect_whole_and_masked(S, S, none);
  expect_whole_and_masked(S, none, S);
  expect_whole_and_masked(none, S, S);
  EXPECT_TRUE(computes(sum((S * S.t()).mask(none)), 0));
  EXPECT_TRUE(computes(sum(none * S), 0));
}

TEST_P(SparseProduct, OfOperandsWithAnExtentOfZero) {
  const auto empty = [](Index m, Index n) {
    return dsl::Sparse<float>::from_coo(m, n, {}, {}, {}, device());
  };
  const auto S = sparse({{1, 2}, {_, 3}});
  expect_whole_and_masked(empty(2, 0), empty(0, 2), S);
  expect_whole_and_masked(empty(0, 2), S, empty(0, 2));
  expect_whole_and_masked(S, empty(2, 0), empty(2, 0));
}

TEST_P(SparseProduct, MixesIndexWidths) {
  const auto A = random_sparse({3, 0, 6, 1}, 6, 1), B = random_sparse({2, 5, 0, 1, 3, 2}, 7, 2);
  const auto M = random_sparse({4, 2, 7, 0}, 7, 3);
  expect_whole_and_masked(with_wide_indices(A), B, M);
  expect_whole_and_masked(A, with_wide_indices(B), with_wide_indices(M));
}

TEST_P(SparseProduct, MixesIndexWidthsInAMaskedSum) {
  const auto masked_sum = [](const auto& a, const auto& b, const auto& m) {
    return sum((a * b.t()).mask(m));
  };
  const auto S = random_sparse({3, 0, 5, 1, 4}, 5, 1);
  const auto wide = with_wide_indices(S);
  EXPECT_TRUE(agrees(masked_sum, wide, S, S));
  EXPECT_TRUE(agrees(masked_sum, S, wide, wide));
}

TEST_P(SparseProduct, ReadsStridedValues) {
  const auto S = random_sparse({3, 0, 5, 1, 4}, 5, 1);
  const auto values = random_matrix(S.nnz(), 3, 2);
  expect_whole_and_masked(S.with_values(values.col(1)), S.with_values(values.col(2)).t(), S);
}

TEST_P(SparseProduct, ReadsConstantValues) {
  const auto S = random_sparse({3, 0, 5, 1, 4}, 5, 1);
  expect_whole_and_masked(ones_like(S), S, S);
  EXPECT_TRUE(agrees([](const auto& s) { return s * ones_like(s).t(); }, S));
  EXPECT_TRUE(agrees(
      [](const auto& s) { return sum((ones_like(s) * (3 * ones_like(s)).t()).mask(s)); }, S));
}

TEST_P(SparseProduct, SharesAMatrixAcrossASparseBatch) {
  const auto S = random_sparse({3, 0, 5, 1, 4}, 5, 1), M = random_sparse({2, 2, 0, 5, 3}, 5, 2);
  const auto items = eval(dsl::Batch<float>::random(3, 5, 5, 3, device()).mask(M));
  expect_whole_and_masked(items, S, M);
  EXPECT_TRUE(agrees([](const auto& a, const auto& b) { return a * b; }, S, items));
  EXPECT_TRUE(agrees([](const auto& a) { return a * a.t(); }, items));
  EXPECT_TRUE(
      agrees([](const auto& a, const auto& b) { return sum((a * b.t()).mask(b)); }, items, S));
}

TEST_P(SparseProduct, OfThreeFactors) {
  const auto A = random_sparse<double>({3, 2, 4, 1, 0, 6}, 6, 1);
  const auto P = random_sparse<double>({1, 2, 1, 0, 2, 1}, 3, 2);
  const auto R = random_sparse<double>({2, 3, 1}, 6, 3);
  EXPECT_TRUE(
      agrees([](const auto& r, const auto& a, const auto& p) { return r * a * p; }, R, A, P));
  EXPECT_TRUE(agrees([](const auto& a, const auto& p) { return p.t() * a * p; }, A, P));
}

TEST_P(SparseProduct, ALongSumOfFloatsKeepsItsDigits) {
  // Added one by one, these terms lose all but three digits.
  const Index terms = is_emulated() ? 50'000 : 200'000;
  const auto constant = [](Index m, Index n, float value) {
    return dsl::Sparse<float>::from_dense(dsl::Matrix<float>::full(m, n, value), device());
  };
  const auto tenths = constant(1, terms, 0.1F);
  const auto row = constant(1, terms, 1), column = constant(terms, 1, 1), M = constant(1, 1, 1);
  const double total = static_cast<double>(terms) * 0.1F, tolerance = 2e-5 * total;
  const auto expected = oracle::sparse({{total}}).within(tolerance);
  EXPECT_TRUE(computes(tenths * column, expected));
  EXPECT_TRUE(computes((tenths * column).mask(M), expected));
  EXPECT_TRUE(computes((tenths * row.t()).mask(M), expected));
  EXPECT_TRUE(
      computes(sum((tenths * row.t()).mask(M)), oracle::Reference(total).within(tolerance)));
}

}  // namespace
}  // namespace sparsefuse_test
