// The switch to 64-bit indices, with its threshold lowered from about 2^31 entries.
#include <gtest/gtest.h>

#include "fixtures/backend.hpp"
#include "runtime/patterns/pattern.hpp"

namespace sparsefuse_test {
namespace {

struct IndexWidth : BackendTest {
  IndexWidth() { dsl::detail::most_narrow_entries = 100; }
  ~IndexWidth() override { dsl::detail::most_narrow_entries = original_threshold; }

  static bool is_wide(const dsl::Sparse<float>& matrix) {
    return dsl::detail::Internals::term(matrix)->array.pattern->wide();
  }

  static dsl::Sparse<float> column_of(Index n) {
    return random_sparse(std::vector<Index>(n, 1), 1, 1);
  }

  Index original_threshold = dsl::detail::most_narrow_entries;
};
INSTANTIATE_TEST_SUITE_P(, IndexWidth, testing::ValuesIn(backends()),
                         testing::PrintToStringParamName());

TEST_P(IndexWidth, FollowsAProductsTrueCount) {
  for (const Index n : {10, 11}) {
    const dsl::Sparse<float> column = column_of(n), product = eval(column * column.t());
    EXPECT_FALSE(is_wide(column));
    EXPECT_EQ(is_wide(product), n * n > 100);
    EXPECT_TRUE(holds(product, contents(column) * contents(column).t()));
  }
}

TEST_P(IndexWidth, IsNotWidenedByALooseBound) {
  const dsl::Sparse<float> diagonal = random_sparse(std::vector<Index>(90, 1), 90, 2);
  EXPECT_FALSE(is_wide(eval(diagonal * diagonal)));
}

TEST_P(IndexWidth, AWidenedProductFeedsLaterSteps) {
  const dsl::Sparse<float> column = column_of(12),
                           mask = random_sparse(std::vector<Index>(12, 2), 12, 3);
  const auto X = random_matrix(12, 3, 4);
  EXPECT_EQ((column * column.t()).nnz(), 144);
  EXPECT_TRUE(
      agrees([](const auto& c, const auto& x) { return softmax(c * c.t()) * x; }, column, X));
  EXPECT_TRUE(agrees([](const auto& c, const auto& m) { return (tanh(c * c.t()) * m).mask(!m); },
                     column, mask));
  EXPECT_TRUE(
      agrees([](const auto& c, const auto& m) { return tanh(c * c.t()).t() + m; }, column, mask));
}

TEST_P(IndexWidth, WideOperandsMayGiveANarrowProduct) {
  const dsl::Sparse<float> A = random_sparse(std::vector<Index>(4, 40), 50, 5),
                           product = eval(A * A.t());
  EXPECT_TRUE(is_wide(A));
  EXPECT_FALSE(is_wide(product));
  EXPECT_TRUE(holds(product, contents(A) * contents(A).t()));
}

}  // namespace
}  // namespace sparsefuse_test
