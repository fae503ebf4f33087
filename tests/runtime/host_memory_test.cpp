// The pool of large blocks, and what AddressSanitizer sees in its place.
#include "runtime/memory/host_memory.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <dsl/dsl.hpp>
#include <span>
#include <string_view>
#include <vector>

#include "fixtures/errors.hpp"
#include "fixtures/named_operands.hpp"
#include "fixtures/process.hpp"
#include "runtime/cpu/streamed_copy.hpp"
#include "support/sanitizers.hpp"

namespace sparsefuse_test {
namespace {

constexpr dsl::Index poolable_bytes = 1'000'000;

TEST(HostMemoryPool, ReusesALargeBlockAndClearsItWhenAsked) {
  if (dsl::detail::allocations_are_exact) GTEST_SKIP() << "a sanitized build has no pool";
  auto block = dsl::detail::allocate_host(poolable_bytes);
  char* const first = static_cast<char*>(block.get());
  std::memset(first, 1, poolable_bytes);
  block.reset();
  EXPECT_GE(dsl::detail::pooled_bytes(), poolable_bytes);

  block = dsl::detail::allocate_host(poolable_bytes, dsl::detail::Contents::zeros);
  ASSERT_EQ(block.get(), first);
  EXPECT_EQ(std::count(first, first + poolable_bytes, 0), poolable_bytes);
}

SPARSEFUSE_CHILD_PROGRAM(overrun_a_users_array) {
  const std::vector<float> ten_rows(std::size_t{10} * 16);
  eval(jit_lowering, tanh(dsl::Matrix<float>::view(ten_rows.data(), 11, 16, 16, 1)));
}

/// The pool would round this block up, and hide the overrun in its slack.
SPARSEFUSE_CHILD_PROGRAM(overrun_a_large_tensor) {
  const auto tensor = dsl::Matrix<float>::zeros(10'000, 16);
  eval(jit_lowering, tanh(dsl::Matrix<float>::view(tensor.data(), 10'001, 16, 16, 1)));
}

struct UnderAddressSanitizer : testing::Test {
  void SetUp() override {
    if (dsl::detail::sanitizers.find("address") == std::string_view::npos)
      GTEST_SKIP() << "only ./dev sanitize can see an overrun";
  }

  static void expect_caught_in_a_generated_kernel(const ChildProgram& program) {
    const ProcessResult result = program.run();
    EXPECT_FALSE(result.succeeded);
    // Only generated kernels have a function called `sweep_` and a key.
    EXPECT_TRUE(mentions(result.errors, {"heap-buffer-overflow", "READ of size", " in sweep_"}));
  }
};

TEST_F(UnderAddressSanitizer, AGeneratedKernelThatOverrunsAUsersArrayIsCaught) {
  expect_caught_in_a_generated_kernel(overrun_a_users_array);
}

TEST_F(UnderAddressSanitizer, AGeneratedKernelThatOverrunsALargeTensorIsCaught) {
  expect_caught_in_a_generated_kernel(overrun_a_large_tensor);
}

TEST_F(UnderAddressSanitizer, ThePoolIsBypassed) {
  const dsl::Index before = dsl::detail::pooled_bytes();
  dsl::detail::allocate_host(poolable_bytes).reset();
  EXPECT_EQ(dsl::detail::pooled_bytes(), before);
}

TEST(StreamedCopy, MovesEveryElementAndNoOtherAtAnyAlignment) {
  const dsl::Index count = dsl::detail::streams_from_bytes / 4 + 5, room = count + 40;
  const auto source = dsl::Vector<float>::random(room, 1);
  for (const dsl::Index start : {0, 1, 16}) {
    const auto target = dsl::Vector<float>::full(room, -7);
    dsl::run({.lowering = dsl::Lowering::library},
             assign(target.segment(start, count), source.segment(3, count)));
    std::vector<float> expected(room, -7);
    std::copy_n(source.data() + 3, count, expected.begin() + start);
    EXPECT_TRUE(std::ranges::equal(expected, std::span(target.data(), room))) << start;
  }
}

}  // namespace
}  // namespace sparsefuse_test
