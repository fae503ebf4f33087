// Expressions around a product of 4 * 10^8 entries, none of which needs it.
#include <gtest/gtest.h>

#include <vector>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

struct SparedProduct : testing::Test {
  static constexpr Index n = 20'000;

  static dsl::Sparse<double> ones_in_column_0(Index cols) {
    std::vector<Index> offsets(n + 1);
    for (Index i = 0; i <= n; ++i) offsets[i] = i;
    return dsl::Sparse<double>::from_csr(n, cols, offsets, std::vector<Index>(n),
                                         std::vector<double>(n, 1));
  }

  template <class E>
  static auto frugally(const E& expression) {
    return eval({.lowering = dsl::Lowering::library, .memory_limit = 16 << 20}, expression);
  }

  template <class E>
  static void expect_diagonal_of(double value, const E& expression) {
    const dsl::Sparse<double> result = frugally(expression);
    EXPECT_EQ(result.nnz(), n);
    EXPECT_TRUE(holds(dsl::eval(diagonal(result)), oracle::full({1, n, 1}, value)));
  }

  const dsl::Sparse<double> A = ones_in_column_0(1), B = A.t(),
                            I = dsl::Sparse<double>::identity(n), J = 3 * I;
};

TEST_F(SparedProduct, UnderAMaskThatIsAProduct) {
  expect_diagonal_of(1, (A * B).mask(I * I));
  expect_diagonal_of(9, hadamard(J * J, A * B));
}

TEST_F(SparedProduct, AsATermOfAMaskedSum) {
  const dsl::Sparse<double> C = ones_in_column_0(n) * 0, E = C.t();
  expect_diagonal_of(1, (A * B + C + E).mask(I));
  expect_diagonal_of(2, (2 * (A * B) + C).mask(I));
  expect_diagonal_of(3, ((A * B).mask(!I) + C + dsl::Sparse<double>::identity(n) * 3).mask(I));
}

TEST_F(SparedProduct, ForItsDiagonalOrAScaledSum) {
  EXPECT_TRUE(holds(frugally(diagonal(A * B)), oracle::full({1, n, 1}, 1)));
  EXPECT_EQ(frugally(sum(-2 * (A * B))).value(), -2.0 * n * n);
}

TEST_F(SparedProduct, WhenAChainsEntriesAreCounted) { EXPECT_EQ((A * B * A).nnz(), n); }

TEST_F(SparedProduct, WhenItsFactorsHaveBillionsOfColumns) {
  const dsl::Sparse<double> W = ones_in_column_0(Index{1} << 33);
  EXPECT_EQ(frugally(sum(W * W.t())).value(), 1.0 * n * n);
  EXPECT_TRUE(
      holds(frugally(W * W.t() * dsl::Vector<double>::full(n, 1)), oracle::full({1, n, 1}, n)));
  expect_diagonal_of(2, (W * (2 * W).t()).mask(I));
}

}  // namespace
}  // namespace sparsefuse_test
