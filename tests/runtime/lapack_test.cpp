// What reaches LAPACK, counted at the call itself.
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cstdint>
#include <dsl/dsl.hpp>

namespace {
constinit std::atomic<std::int64_t> getri_queries = 0, getri_inversions = 0;
}  // namespace

/// The linker prefers the program's own definition to the shared library's.
extern "C" void dgetri_(const int* n, double* a, const int* lda, const int* swaps, double* work,
                        const int* work_length, int* code) {
  static auto* const real = reinterpret_cast<decltype(&dgetri_)>(dlsym(RTLD_NEXT, "dgetri_"));
  ++(*work_length == -1 ? getri_queries : getri_inversions);
  real(n, a, lda, swaps, work, work_length, code);
}

namespace sparsefuse_test {
namespace {

dsl::Plan plan_of_inverses(const dsl::Batch<double>& target, dsl::Info& info) {
  const auto a = dsl::Batch<double>::random(target.batch_size(), target.rows(), target.cols(), 1);
  return dsl::compile(dsl::Options{.lowering = dsl::Lowering::library},
                      assign(target, inverse(a, info)));
}

TEST(Lapack, AMillionInversesMakeOneWorkspaceQuery) {
  const std::int64_t queries = getri_queries, inversions = getri_inversions;
  const std::int64_t reported = dsl::stats().workspace_queries;
  dsl::Info info;
  dsl::Plan plan = plan_of_inverses(dsl::Batch<double>::zeros(10'000, 2, 2), info);
  EXPECT_EQ(getri_queries - queries, 1);
  for (int run = 0; run < 100; ++run) plan.run();
  EXPECT_EQ(getri_queries - queries, 1);
  EXPECT_EQ(getri_inversions - inversions, 1'000'000);
  EXPECT_EQ(dsl::stats().workspace_queries - reported, 1);
}

TEST(Lapack, IsNotCalledForOrderZero) {
  const std::int64_t calls = getri_queries + getri_inversions;
  dsl::Info info;
  plan_of_inverses(dsl::Batch<double>::zeros(3, 0, 0), info).run();
  EXPECT_EQ(getri_queries + getri_inversions, calls);
}

}  // namespace
}  // namespace sparsefuse_test
