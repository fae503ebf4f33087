// BLAS as others build it, and under a limit on the address space.
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <dsl/dsl.hpp>
#include <fstream>
#include <vector>

#include "fixtures/errors.hpp"
#include "fixtures/named_operands.hpp"
#include "fixtures/process.hpp"
#include "support/sanitizers.hpp"

namespace {

enum class PretendedBlas : std::uint8_t { none, wide_blas, wide_lapack, pthreads };

constinit PretendedBlas pretended_blas = PretendedBlas::none;
/// The thread counts that the pretended pthreads build has had, from its default on.
std::vector<int> pthread_counts;

template <class Function>
Function* real_blas_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// The linker prefers the program's own definitions to a shared library's.
extern "C" {

double ddot_(const int* n, const double* x, const int* x_step, const double* y, const int* y_step) {
  static auto* const real = real_blas_function<decltype(ddot_)>("ddot_");
  if (pretended_blas != PretendedBlas::wide_blas) return real(n, x, x_step, y, y_step);
  std::int64_t length = 0;
  std::memcpy(&length, n, sizeof length);
  return length <= 0 ? 0 : real(n, x, x_step, y, y_step);
}

void ilaver_(int* major, int* minor, int* patch) {
  const std::int64_t three = 3;
  const std::size_t bytes = pretended_blas == PretendedBlas::wide_lapack ? 8 : 4;
  for (int* part : {major, minor, patch}) std::memcpy(part, &three, bytes);
}

int openblas_get_parallel() {
  static auto* const real = real_blas_function<int()>("openblas_get_parallel");
  if (pretended_blas == PretendedBlas::pthreads) return 1;
  return real != nullptr ? real() : 0;
}

int openblas_get_num_threads() {
  static auto* const real = real_blas_function<int()>("openblas_get_num_threads");
  if (pretended_blas == PretendedBlas::pthreads) return pthread_counts.back();
  return real != nullptr ? real() : 1;
}

void openblas_set_num_threads(int count) {
  static auto* const real = real_blas_function<void(int)>("openblas_set_num_threads");
  if (pretended_blas == PretendedBlas::pthreads) return pthread_counts.push_back(count);
  if (real != nullptr) real(count);
}
}

namespace sparsefuse_test {
namespace {

/// With a transpose on the left, a product of any size goes to BLAS on every processor.
void expect_product_of_ones(dsl::Index n) {
  const auto A = dsl::Matrix<float>::full(n, n, 1);
  const dsl::Matrix<float> product = eval(library_lowering, A.t() * A);
  EXPECT_EQ(std::count(product.data(), product.data() + n * n, static_cast<float>(n)), n * n);
}

void expect_wide_integers_refused() {
  const auto A = dsl::Matrix<double>::identity(50);
  EXPECT_ERROR(dsl::Error, eval(library_lowering, A * A), "64-bit integers");
  EXPECT_ERROR(dsl::Error, eval(library_lowering, inverse(A)), "64-bit integers");
  EXPECT_EQ(eval(library_lowering, sum(A)).value(), 50);
}

SPARSEFUSE_CHILD_PROGRAM(call_a_blas_with_wide_integers) {
  pretended_blas = PretendedBlas::wide_blas;
  expect_wide_integers_refused();
}

SPARSEFUSE_CHILD_PROGRAM(call_a_lapack_with_wide_integers) {
  pretended_blas = PretendedBlas::wide_lapack;
  expect_wide_integers_refused();
}

TEST(BlasBuilds, With64BitIntegersAreAnError) {
  EXPECT_TRUE(succeeded(call_a_blas_with_wide_integers.run()));
  EXPECT_TRUE(succeeded(call_a_lapack_with_wide_integers.run()));
}

SPARSEFUSE_CHILD_PROGRAM(call_a_blas_with_threads_of_its_own) {
  pretended_blas = PretendedBlas::pthreads;
  pthread_counts = {7};
  for (const int threads : {1, 3}) {
    dsl::set_num_threads(threads);
    expect_product_of_ones(200);
  }
  expect_product_of_ones(20);
  EXPECT_THAT(pthread_counts, testing::ElementsAre(7, 1, 7, 3, 7, 1, 7));
}

TEST(BlasBuilds, WithPthreadsObeyTheThreadCountAndGetTheirOwnBack) {
  EXPECT_TRUE(succeeded(call_a_blas_with_threads_of_its_own.run()));
}

/// A hang then ends the process.
void leave_address_space(rlim_t mebibytes) {
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit limit = {pages * sysconf(_SC_PAGESIZE) + (mebibytes << 20), RLIM_INFINITY};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
  alarm(120);
}

SPARSEFUSE_CHILD_PROGRAM(call_blas_on_more_threads_than_fit) {
  leave_address_space(3000);
  dsl::set_num_threads(64);
  expect_product_of_ones(500);
  const auto A = dsl::Batch<double>::random(256, 100, 100, 1);
  const auto I = dsl::Matrix<double>::identity(100);
  const dsl::Batch<double> X = eval(library_lowering, inverse(A + 20 * I));
  EXPECT_LT(eval(library_lowering, max(abs(A * X + 20 * X - I))).value(), 1e-12);
}

SPARSEFUSE_CHILD_PROGRAM(call_blas_with_no_room) {
  leave_address_space(20);
  dsl::set_num_threads(1);
  EXPECT_THROW(expect_product_of_ones(500), dsl::MemoryError);
  leave_address_space(200);
  expect_product_of_ones(16);
  leave_address_space(20);
  expect_product_of_ones(500);
}

TEST(BlasBuilds, ThatWantLargeBuffersNeverWaitForThem) {
  if (!dsl::detail::sanitizers.empty()) GTEST_SKIP() << "a sanitizer needs the address space";
  EXPECT_TRUE(succeeded(call_blas_on_more_threads_than_fit.run()));
  EXPECT_TRUE(succeeded(call_blas_with_no_room.run()));
}

}  // namespace
}  // namespace sparsefuse_test
