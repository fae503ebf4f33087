// Which vendor calls a factorization makes, and when.
#include <gmock/gmock.h>

#include <algorithm>
#include <tuple>

#include "cuda/on_a_gpu.hpp"
#include "emulator/emulator.hpp"

namespace sparsefuse_test {
namespace {

struct GpuEmulatedFactorization : testing::Test {
  void SetUp() override { emulator::clear_calls(); }
  void TearDown() override { emulator::clear_calls(); }

  static dsl::Batch<double> blank(dsl::Index count, dsl::Index n) {
    return dsl::Batch<double>::zeros(count, n, n, the_gpu);
  }

  /// Positive definite.
  static dsl::Batch<double> regular(dsl::Index count, dsl::Index n) {
    const auto A = dsl::Batch<double>::full(count, n, n, 1);
    for (dsl::Index k = 0; k < count; ++k) {
      for (dsl::Index i = 0; i < n; ++i) A.data()[(k * n + i) * n + i] = 2;
    }
    return A.to(the_gpu);
  }

  static std::ptrdiff_t calls_to(std::string_view name) {
    return std::ranges::count(emulator::calls(), name);
  }
};

TEST_F(GpuEmulatedFactorization, FewLargeMatricesAreLooped) {
  const auto A = regular(2, 260);
  eval(library_lowering, cholesky(A), inverse(A));
  EXPECT_FALSE(emulator::upper_cholesky_seen());
  EXPECT_EQ(calls_to("cusolverDnXpotrf"), 2);
  EXPECT_EQ(calls_to("cusolverDnXgetrf"), 2);
  EXPECT_EQ(calls_to("cublasDtrsm"), 4);
}

TEST_F(GpuEmulatedFactorization, ManySmallMatricesShareACall) {
  const auto A = regular(50, 5);
  eval(library_lowering, cholesky(A), inverse(A));
  EXPECT_FALSE(emulator::upper_cholesky_seen());
  EXPECT_EQ(calls_to("cusolverDnDpotrfBatched"), 1);
  EXPECT_EQ(calls_to("cublasDgetrfBatched"), 1);
  EXPECT_EQ(calls_to("cublasDtrsmBatched"), 2);
}

TEST_F(GpuEmulatedFactorization, AHugeBatchIsSplit) {
  eval(library_lowering, inverse(regular(65536, 1)));
  EXPECT_EQ(calls_to("cublasDgetrfBatched"), 2);
  EXPECT_EQ(calls_to("cublasDtrsmBatched"), 4);
}

TEST_F(GpuEmulatedFactorization, OneQueryServesEveryMatrixAndRun) {
  const auto A = regular(2, 120);
  const std::int64_t queries = dsl::stats().workspace_queries;
  const dsl::Plan plan = compile(library_lowering, assign(blank(2, 120), inverse(A)));
  for (int run = 0; run < 10; ++run) plan.run();
  EXPECT_EQ(calls_to("cusolverDnXgetrf"), 20);
  EXPECT_EQ(calls_to("cusolverDnXgetrf_bufferSize"), 1);
  EXPECT_EQ(dsl::stats().workspace_queries - queries, 1);
}

TEST_F(GpuEmulatedFactorization, ARunWithInfoNeitherWaitsNorSetsUp) {
  for (const dsl::Index count : {1, 20}) {
    const auto A = regular(count, 6), L = blank(count, 6), X = blank(count, 6);
    dsl::Info of_cholesky, of_inverse;
    const dsl::Plan plan = compile(library_lowering, assign(L, cholesky(A, of_cholesky)),
                                   assign(X, inverse(A, of_inverse)));
    emulator::clear_calls();
    plan.run();
    for (const char* call :
         {"cuStreamSynchronize", "cuCtxSynchronize", "cuMemAlloc", "cuMemcpyHtoDAsync",
          "cusolverDnXpotrf_bufferSize", "cusolverDnXgetrf_bufferSize"}) {
      EXPECT_EQ(calls_to(call), 0) << call;
    }
    EXPECT_THAT(of_inverse.codes(), testing::Each(0));
  }
}

TEST_F(GpuEmulatedFactorization, DecompositionsSetUpOnce) {
  const auto A = regular(3, 5), Q = blank(3, 5), W = blank(3, 5), U = blank(3, 5);
  const dsl::Info info;
  const dsl::Plan plan =
      compile(library_lowering, assign(Q, std::get<0>(qr(A, info))),
              assign(W, std::get<1>(eigh(A, info))), assign(U, std::get<0>(svd(A, info))));
  EXPECT_EQ(calls_to("cusolverDnDgesvd_bufferSize"), 1);
  emulator::clear_calls();
  plan.run();
  for (const char* call : {"cusolverDnDgeqrf", "cusolverDnDorgqr", "cusolverDnDgesvd"})
    EXPECT_EQ(calls_to(call), 3) << call;
  EXPECT_EQ(calls_to("cusolverDnXsyevBatched"), 1);
  EXPECT_THAT(emulator::calls(), testing::Not(testing::Contains(testing::ContainsRegex(
                                     "bufferSize|Synchronize|MemAlloc|Memcpy"))));
}

TEST_F(GpuEmulatedFactorization, ManyEigenproblemsAreSplit) {
  const auto A = dsl::Batch<double>::random(16390, 1, 1, 1, the_gpu);
  EXPECT_TRUE(holds(eval(library_lowering, std::get<0>(eigh(A))), contents(A)));
  EXPECT_EQ(calls_to("cusolverDnXsyevBatched"), 2);
}

TEST_F(GpuEmulatedFactorization, AShortWorkspaceOfADecompositionIsCaught) {
  emulator::understate_solver_workspaces();
  EXPECT_THROW(eval(library_lowering, std::get<1>(svd(regular(1, 7)))), dsl::DeviceError);
  EXPECT_THAT(emulator::take_violations(),
              testing::ElementsAre(testing::HasSubstr("the workspace is short")));
}

TEST_F(GpuEmulatedFactorization, AShortWorkspaceIsCaught) {
  emulator::understate_solver_workspaces();
  EXPECT_THROW(eval(library_lowering, cholesky(regular(1, 7))), dsl::DeviceError);
  EXPECT_THAT(emulator::take_violations(),
              testing::ElementsAre(testing::HasSubstr("the device workspace is short")));
}

}  // namespace
}  // namespace sparsefuse_test
