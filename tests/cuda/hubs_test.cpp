// cuSPARSE may add a row's terms one after another, as its double does, so long rows stay from it.
#include <algorithm>
#include <string>
#include <vector>

#include "cuda/on_a_gpu.hpp"

namespace sparsefuse_test {
namespace {

constexpr Index longest_cusparse_row = 16'384;

/// A matrix of tenths that stores `count` columns of its first row, from `first` on.
dsl::Sparse<float> hub_row(Index rows, Index cols, Index first, Index count) {
  dsl::Coo<float> coo;
  for (Index j = first; j < first + count; ++j) {
    coo.rows.push_back(0);
    coo.cols.push_back(j);
    coo.values.push_back(0.1F);
  }
  return dsl::Sparse<float>::from_coo(rows, cols, coo.rows, coo.cols, coo.values, the_gpu);
}

/// For a product with a dense operand. `cusparseSpGEMM` adds in double, so it may take any row.
template <class E>
bool calls_cusparse(const E& expression) {
  return std::ranges::any_of(step_names(explain(library_lowering, expression)),
                             [](const std::string& name) {
                               return name.starts_with("cusparse") && name != "cusparseSpGEMM";
                             });
}

TEST(GpuHubs, OneLongRowAmongEmptyOnesKeepsItsDigits) {
  constexpr Index n = 200'000;
  const auto A = hub_row(100, n, 0, n);
  for (const dsl::Options& options : {dsl::Options{}, jit_lowering, library_lowering}) {
    for (const Index k : {1, 4}) {
      const dsl::Matrix<float> product =
          eval(options, A * dsl::Matrix<float>::full(n, k, 1, the_gpu));
      EXPECT_TRUE(holds(product.block(0, 0, 1, k), oracle::full({1, 1, k}, 0.1 * n).within(0.1)));
    }
  }
}

TEST(GpuHubs, SoDoesOneLongColumnInAGradient) {
  constexpr Index n = 100'000;
  const dsl::Sparse<float> A = hub_row(100, n, 0, n).t();
  const auto x = dsl::Vector<float>::full(100, 1, the_gpu),
             y = dsl::Vector<float>::full(n, 1, the_gpu);
  const dsl::Vector<float> slope = eval(library_lowering, grad(dot(A * x, y), x));
  EXPECT_TRUE(holds(slope.segment(0, 1), oracle::full({1, 1, 1}, 0.1 * n).within(0.05)));
  EXPECT_TRUE(calls_cusparse(A * x)) << "its rows are short";
}

TEST(GpuHubs, MatricesOfOneSizeClassShareNoPlanAcrossTheLimit) {
  constexpr Index n = 40'000;
  const auto x = dsl::Vector<float>::full(n, 1, the_gpu);
  const auto at_the_limit = hub_row(8, n, 0, longest_cusparse_row);
  eval(library_lowering, at_the_limit * x);
  EXPECT_TRUE(calls_cusparse(at_the_limit * x));
  EXPECT_FALSE(calls_cusparse(hub_row(8, n, 0, longest_cusparse_row + 1) * x));
}

TEST(GpuHubs, AHubThatOnlyADerivedPatternHasIsKeptFromItToo) {
  constexpr Index n = 40'000, half = 10'000;
  const auto x = dsl::Vector<float>::full(n, 1, the_gpu);
  const auto left = hub_row(8, n, 0, half), right = hub_row(8, n, half, half);
  EXPECT_TRUE(calls_cusparse(abs(left) * x));
  EXPECT_FALSE(calls_cusparse(abs(left + right) * x));

  // Row 0 of the product gathers 200 rows of 100 entries.
  dsl::Coo<float> coo;
  for (Index j = 0; j < 20'000; ++j) {
    coo.rows.push_back(j / 100);
    coo.cols.push_back(j);
    coo.values.push_back(1);
  }
  const auto spread = dsl::Sparse<float>::from_coo(200, n, coo.rows, coo.cols, coo.values, the_gpu);
  EXPECT_FALSE(calls_cusparse(abs(hub_row(8, 200, 0, 200) * spread) * x));
}

TEST(GpuHubs, ALargeMatrixWithoutThemStillGoesToCusparse) {
  constexpr Index n = 100'000;
  const auto x = dsl::Vector<float>::full(n, 1, the_gpu);
  const auto A = dsl::Sparse<float>::identity(n, the_gpu), B = hub_row(n, n, 0, 100);
  EXPECT_TRUE(calls_cusparse(A * x));
  EXPECT_TRUE(calls_cusparse(abs(A + B.t()) * x));
  EXPECT_TRUE(calls_cusparse(abs(A * B) * x));
}

}  // namespace
}  // namespace sparsefuse_test
