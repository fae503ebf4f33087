// A compiler that never ends is stopped, and waited for only once.
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <sstream>
#include <thread>

#include "runtime/kernel_cache.hpp"
#include "support/child_process.hpp"

namespace sparsefuse_test {
namespace {

struct HungCompiler : KernelCache {
  HungCompiler() {
    install_compiler(R"(sleep 600 & echo $$ $! >> "$0.processes"; wait)");
    environment["SPARSEFUSE_COMPILE_SECONDS"] = "2";
    environment["OMP_NUM_THREADS"] = "1";
  }

  /// A zombie has ended too: in a container, nothing may ever reap it.
  static bool ends_soon(const std::string& process) {
    for (int attempt = 0; attempt < 500; ++attempt) {
      const std::string status = dsl::detail::read_file("/proc/" + process + "/stat").value_or("");
      if (status.empty() || status.find(") Z ") != std::string::npos) return true;
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    return false;
  }

  void expect_started_once_and_stopped() const {
    EXPECT_EQ(compiler_calls(), 1U);
    std::istringstream noted(dsl::detail::read_file(compiler.string() + ".processes").value_or(""));
    std::string script, its_child;
    ASSERT_TRUE(noted >> script >> its_child);
    EXPECT_TRUE(ends_soon(script));
    EXPECT_TRUE(ends_soon(its_child));
  }
};

SPARSEFUSE_CHILD_PROGRAM(want_several_kernels_and_fork) {
  const dsl::Matrix<float> threes = many_threes();
  const auto [scaled, total] = dsl::eval(threes * sum(square(threes)), max(threes + 1));
  expect_all_equal(scaled, 3 * 9 * 80'000);
  EXPECT_EQ(total.value(), 4);
  const auto later = ring_graph(10'000, 2) * square(threes);
  EXPECT_TRUE(mentions(explain(later).text(), {"no working compiler"}));
  expect_all_equal(later, 18);

  const pid_t child = fork();
  if (child == 0) _exit(dsl::eval(sum(threes - 1)).value() == 160'000 ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(HungCompiler, GivesWayToBuiltInKernels) {
  expect_one_warning(want_several_kernels_and_fork, "did not finish a kernel in time");
  expect_started_once_and_stopped();
}

SPARSEFUSE_CHILD_PROGRAM(insist_on_two_kernels) {
  EXPECT_ERROR(dsl::CompileError, eval(jit_lowering, square(many_threes())), "recording-c++",
               "SPARSEFUSE_COMPILE_SECONDS");
  EXPECT_ERROR(dsl::CompileError, eval(jit_lowering, tanh(many_threes())), "in time");
}

TEST_F(HungCompiler, IsAnErrorUnderJit) {
  EXPECT_EQ(compiled_by(insist_on_two_kernels), 0);
  expect_started_once_and_stopped();
}

TEST(SlowCompiler, IsNotBlamedForABusyProcessor) {
  if (!std::filesystem::exists("/proc/self/schedstat")) GTEST_SKIP() << "waits are not recorded";
  // Eight loops share a processor for longer than the limit, and none gets it for long.
  const std::string crowd =
      "for n in 1 2 3 4 5 6 7 8; do while :; do :; done & all=\"$all $!\"; done; sleep 2.3; kill "
      "$all";
  dsl::detail::ChildProcess slow(
      {"/usr/bin/taskset", "-c", std::to_string(sched_getcpu()), "/bin/sh", "-c", crowd}, {},
      "/dev/null", "/dev/null");
  EXPECT_EQ(slow.wait(std::chrono::seconds(2)), 0);
}

SPARSEFUSE_CHILD_PROGRAM(compile_with_a_bad_time_limit) {
  EXPECT_ERROR(dsl::CompileError, eval(jit_lowering, square(many_threes())),
               "SPARSEFUSE_COMPILE_SECONDS is '1m'");
}

TEST_F(HungCompiler, NeedsALimitThatIsANumber) {
  environment["SPARSEFUSE_COMPILE_SECONDS"] = "1m";
  EXPECT_EQ(compiled_by(compile_with_a_bad_time_limit), 0);
}

}  // namespace
}  // namespace sparsefuse_test
