// Awkward places to evaluate from: a forked child, an OpenMP region, and outside `main`.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <dsl/dsl.hpp>
#include <thread>

#include "fixtures/errors.hpp"
#include "fixtures/process.hpp"
#include "runtime/known_answers.hpp"
#include "support/openmp.hpp"
#include "support/sanitizers.hpp"
#include "support/scratch.hpp"

namespace sparsefuse_test {
namespace {

/// A hang becomes a failure.
constexpr unsigned seconds_before_alarm = 120;

bool kernels_and_blas_work(dsl::Index width) {
  return sums_four_neighbours(ring_graph(10'000, 4), width, 1) && squares_ones_with_blas();
}

bool works_in_a_forked_child(dsl::Index width) {
  const pid_t forked = fork();
  if (forked == 0) {
    alarm(seconds_before_alarm);
    _exit(kernels_and_blas_work(width) ? 0 : 1);
  }
  int status = -1;
  return forked > 0 && waitpid(forked, &status, 0) == forked && status == 0;
}

/// What `#pragma omp parallel num_threads(4)` compiles to. Returns how many threads succeeded.
template <class Work>
int successes_in_a_region(const Work& work) {
  std::atomic<int> successes = 0;
  auto count = [&] { successes += work() ? 1 : 0; };
  dsl::detail::openmp::run_team([](void* call) { (*static_cast<decltype(count)*>(call))(); },
                                &count, 4);
  return successes;
}

SPARSEFUSE_CHILD_PROGRAM(fork_after_threaded_work) {
  ASSERT_TRUE(kernels_and_blas_work(8));
  EXPECT_TRUE(works_in_a_forked_child(8));
  EXPECT_TRUE(works_in_a_forked_child(3)) << "with a new kernel";
  EXPECT_TRUE(kernels_and_blas_work(8)) << "in the parent again";
}

SPARSEFUSE_CHILD_PROGRAM(fork_after_the_programs_own_region) {
  ASSERT_EQ(successes_in_a_region([] { return true; }), 4);
  EXPECT_TRUE(works_in_a_forked_child(8));
}

SPARSEFUSE_CHILD_PROGRAM(fork_while_another_thread_evaluates) {
  const std::jthread busy([](const std::stop_token& stop) {
    while (!stop.stop_requested()) ASSERT_TRUE(kernels_and_blas_work(8));
  });
  for (int forks = 0; forks < 20; ++forks) ASSERT_TRUE(works_in_a_forked_child(8));
}

SPARSEFUSE_CHILD_PROGRAM(evaluate_in_the_programs_own_region) {
  alarm(seconds_before_alarm);
  EXPECT_EQ(successes_in_a_region([] { return kernels_and_blas_work(8); }), 4);
  EXPECT_EQ(dsl::detail::openmp::max_threads(), 2) << "the program's setting is as it was";
  EXPECT_TRUE(kernels_and_blas_work(8));
}

/// It is made before anything of the library's, so it dies after all of that.
struct OutsideMain {
  OutsideMain() noexcept { report("before main", 8); }
  ~OutsideMain() {
    report("after main", 8);
    report("with a new kernel", 3);
  }

  static void report(const char* when, dsl::Index width) noexcept {
    if (std::getenv("SPARSEFUSE_TEST_OUTSIDE_MAIN") == nullptr) return;
    alarm(seconds_before_alarm);
    std::printf("%s: %s\n", when, kernels_and_blas_work(width) ? "right" : "wrong");
  }
};
[[gnu::init_priority(102)]] const OutsideMain outside_main;

SPARSEFUSE_CHILD_PROGRAM(keep_a_plan_until_exit) {
  static const auto x = dsl::Vector<float>::full(100'000, 1);
  static const dsl::Plan negate = compile(library_lowering, assign(x, -x));
  std::atexit([] {
    negate.run();
    std::printf("at exit: %g\n", x(0));
  });
}

struct HostProgram : testing::Test {
  const dsl::detail::ScratchFolder empty_cache{SPARSEFUSE_TEST_BINARY_DIR};
  Environment environment = {{"SPARSEFUSE_CACHE_DIR", empty_cache.path()},
                             {"OMP_NUM_THREADS", "2"},
                             {"OMP_WAIT_POLICY", "passive"}};
};

TEST_F(HostProgram, AForkedChildRunsOldKernelsNewKernelsAndBlas) {
  EXPECT_EQ(final_stats(fork_after_threaded_work.run(environment)).kernels_compiled, 1);
}

TEST_F(HostProgram, AForkedChildMayBeTheFirstToEvaluate) {
  EXPECT_EQ(final_stats(fork_after_the_programs_own_region.run(environment)).plans_built, 0);
}

TEST_F(HostProgram, MayForkWhileAnotherThreadEvaluates) {
  if (!dsl::detail::sanitizers.empty()) GTEST_SKIP() << "a fork copies a sanitizer's own locks";
  EXPECT_TRUE(succeeded(fork_while_another_thread_evaluates.run(environment)));
}

TEST_F(HostProgram, MayEvaluateInsideItsOwnOpenMpRegion) {
  EXPECT_EQ(final_stats(evaluate_in_the_programs_own_region.run(environment)).kernels_compiled, 1);
}

TEST_F(HostProgram, MayEvaluateInStaticConstructorsAndDestructors) {
  environment["SPARSEFUSE_TEST_OUTSIDE_MAIN"] = "1";
  const ProcessResult result = keep_a_plan_until_exit.run(environment);
  EXPECT_TRUE(succeeded(result));
  EXPECT_TRUE(mentions(result.output, {"before main: right", "at exit: -1", "after main: right",
                                       "with a new kernel: right"}));
}

}  // namespace
}  // namespace sparsefuse_test
