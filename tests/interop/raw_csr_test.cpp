// The caller's CSR arrays, with each index width, on each device.
#include <gtest/gtest.h>

#include <cstdint>
#include <cstring>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/errors.hpp"

namespace sparsefuse_test {
namespace {

struct RawCsr : BackendTest {
  /// No tensor holds integers, so a vector lends its memory. The indices start `skip` places in.
  template <class I>
  const I* on_device(const std::vector<I>& indices, std::size_t skip) {
    const auto host = dsl::Vector<float>::zeros(
        static_cast<Index>((skip + indices.size()) * sizeof(I) / sizeof(float)));
    std::memcpy(reinterpret_cast<I*>(host.data()) + skip, indices.data(),
                indices.size() * sizeof(I));
    arrays.push_back(host.to(device()));
    return reinterpret_cast<const I*>(arrays.back().data()) + skip;
  }

  /// A 3 x 4 matrix of `values`.
  template <class I>
  dsl::Sparse<float> view(const std::vector<I>& offsets, const std::vector<I>& cols,
                          std::size_t skip = 0) {
    return dsl::Sparse<float>::view_csr(3, 4, on_device(offsets, skip), on_device(cols, skip),
                                        values.data(), device());
  }

  template <class I>
  void expect_computes_in_place(std::size_t skip) {
    values = vector({1, 2, 3});
    const dsl::Sparse<float> S = view<I>({0, 2, 2, 3}, {0, 3, 1}, skip);
    EXPECT_EQ(S.data(), values.data());
    const oracle::Reference expected = oracle::sparse({{1, _, _, 2}, {_, _, _, _}, {_, 3, _, _}});
    const auto X = random_matrix(4, 2, 1);
    EXPECT_TRUE(computes(S * X, expected * contents(X)));
    run({assign(S, -S)});
    EXPECT_TRUE(holds(values, oracle::vector({-1, -2, -3})));
  }

  template <class I>
  void expect_faults_named() {
    EXPECT_ERROR(dsl::IndexError, view<I>({1, 2, 2, 3}, {0, 3, 1}), "first offset is 1");
    EXPECT_ERROR(dsl::IndexError, view<I>({0, 9000, 2, 3}, {0, 3, 1}), "row 1 decrease");
    EXPECT_ERROR(dsl::IndexError, view<I>({0, 2, 2, 3}, {0, 4, 1}), "(0, 4), out of range");
    EXPECT_ERROR(dsl::IndexError, view<I>({0, 2, 2, 3}, {0, 3, -1}), "(2, -1), out of range");
    EXPECT_ERROR(dsl::IndexError, view<I>({0, 2, 2, 3}, {3, 0, 1}), "column 0 after 3");
    EXPECT_ERROR(dsl::IndexError, view<I>({0, 2, 2, 3}, {3, 3, 1}), "column 3 after 3");
  }

  std::vector<dsl::Vector<float>> arrays;
  dsl::Vector<float> values = vector({1, 2, 3});
};
INSTANTIATE_TEST_SUITE_P(, RawCsr, testing::ValuesIn(backends()),
                         testing::PrintToStringParamName());

TEST_P(RawCsr, IsReadAndWrittenInPlace) {
  expect_computes_in_place<std::int32_t>(0);
  expect_computes_in_place<std::int64_t>(0);
}

TEST_P(RawCsr, NeedsOnlyTheAlignmentOfItsIndices) {
  expect_computes_in_place<std::int32_t>(1);
  expect_computes_in_place<std::int64_t>(1);
}

TEST_P(RawCsr, IsCheckedInEachWidth) {
  expect_faults_named<std::int32_t>();
  expect_faults_named<std::int64_t>();
  EXPECT_ERROR(dsl::IndexError, view<std::int64_t>({0, 1, 1, 1}, {(Index{1} << 32) + 1}),
               "4294967297");
}

TEST_P(RawCsr, OfBothWidthsMixInOneExpression) {
  const auto narrow = view<std::int32_t>({0, 2, 2, 3}, {0, 3, 1});
  const auto wide = view<std::int64_t>({0, 1, 3, 3}, {3, 0, 1});
  EXPECT_TRUE(computes(narrow + wide, oracle::sparse({{1, _, _, 3}, {2, 3, _, _}, {_, 3, _, _}})));
}

TEST_P(RawCsr, WithNoEntriesNeedsOnlyOffsets) {
  const std::int64_t* offsets = on_device<std::int64_t>({0, 0, 0}, 0);
  EXPECT_EQ(dsl::Sparse<float>::view_csr(2, 4, offsets, nullptr, nullptr, device()).nnz(), 0);
}

}  // namespace
}  // namespace sparsefuse_test
