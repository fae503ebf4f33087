// Evaluating from many threads at once, and after a fork.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <dsl/dsl.hpp>
#include <latch>
#include <thread>
#include <vector>

#include "runtime/disk_cache.hpp"
#include "support/named_operands.hpp"
#include "support/process.hpp"

namespace sparsefuse_test {
namespace {

bool is_filled_with(const dsl::Matrix<float>& matrix, float value) {
  return std::all_of(matrix.data(), matrix.data() + matrix.rows() * matrix.cols(),
                     [&](float element) { return element == value; });
}

/// Each width is a kernel of its own, and the transposed pattern is memoized on first use.
bool sums_four_neighbours(const dsl::Sparse<float>& ring, dsl::Index width, float value) {
  const auto X = dsl::Matrix<float>::full(ring.rows(), width, value);
  return is_filled_with(eval(jit_lowering, ring.t() * X), 4 * value);
}

bool squares_ones_with_blas() {
  const auto ones = dsl::Matrix<float>::full(300, 300, 1);
  return is_filled_with(ones * ones, 300);
}

SPARSEFUSE_CHILD_PROGRAM(race_to_first_use) {
  constexpr int count = 8;
  const auto ring = ring_graph(5000, 4);
  std::latch start(count);
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int id = 0; id < count; ++id) {
    threads.emplace_back([&, id] {
      start.arrive_and_wait();
      EXPECT_TRUE(sums_four_neighbours(ring, 8, static_cast<float>(id)));
      EXPECT_TRUE(sums_four_neighbours(ring, 2 + id % 4, static_cast<float>(id)));
      EXPECT_TRUE(squares_ones_with_blas());
    });
  }
  for (std::thread& thread : threads) thread.join();
}

SPARSEFUSE_CHILD_PROGRAM(fork_after_threaded_work) {
  const auto ring = ring_graph(50'000, 4);
  const auto works = [&](dsl::Index width) {
    return sums_four_neighbours(ring, width, 1) && squares_ones_with_blas();
  };
  ASSERT_TRUE(works(8));

  const pid_t forked = fork();
  ASSERT_GE(forked, 0);
  if (forked == 0) {
    alarm(120);  // a hang becomes a failure
    _exit(works(8) && works(3) ? 0 : 1);
  }
  EXPECT_TRUE(works(8));
  int status = -1;
  ASSERT_EQ(waitpid(forked, &status, 0), forked);
  EXPECT_EQ(status, 0);
}

struct ConcurrentUse : testing::Test {
  const dsl::detail::ScratchFolder empty_cache{SPARSEFUSE_TEST_BINARY_DIR};
  const Environment environment = {{"SPARSEFUSE_CACHE_DIR", empty_cache.path()},
                                   {"OMP_NUM_THREADS", "2"}};
};

TEST_F(ConcurrentUse, EightThreadsCompileEachKernelOnce) {
  EXPECT_EQ(final_stats(race_to_first_use.run(environment)).kernels_compiled, 5);
}

TEST_F(ConcurrentUse, AForkedChildRunsOldKernelsNewKernelsAndBlas) {
  EXPECT_EQ(final_stats(fork_after_threaded_work.run(environment)).kernels_compiled, 1);
}

}  // namespace
}  // namespace sparsefuse_test
