// CUDA does not survive a fork.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <optional>

#include "cuda/on_a_gpu.hpp"
#include "emulator/emulator.hpp"
#include "fixtures/process.hpp"

namespace sparsefuse_test {
namespace {

/// Whether `body` meets its expectations in a forked child, and breaks no rule of the driver's.
template <class Body>
bool passes_after_a_fork(const Body& body) {
  static_cast<void>(std::fflush(nullptr));
  const pid_t child = fork();
  if (child == 0) {
    EXPECT_NO_THROW(body());
    EXPECT_EQ(emulator::take_violations(), std::vector<std::string>{});
    static_cast<void>(std::fflush(nullptr));
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

void expect_only_the_cpu() {
  EXPECT_FALSE(dsl::cuda_available());
  EXPECT_EQ(sum(dsl::Vector<float>::full(3, 2, dsl::default_device())).value(), 6);
  EXPECT_ERROR(dsl::DeviceError, dsl::Vector<float>::zeros(3, the_gpu), "forked");
  dsl::synchronize();
}

SPARSEFUSE_CHILD_PROGRAM(fork_after_using_the_gpu) {
  std::optional x = dsl::Vector<float>{1, 2}.to(the_gpu);
  std::optional plan = compile(library_lowering, assign(*x, -*x));
  EXPECT_TRUE(passes_after_a_fork([&] {
    emulator::clear_calls();
    expect_only_the_cpu();
    EXPECT_ERROR(dsl::DeviceError, plan->run(), "forked");
    EXPECT_ERROR(dsl::DeviceError, x->to(dsl::cpu()), "forked");
    plan.reset();
    x.reset();
    EXPECT_EQ(emulator::calls(), std::vector<std::string>{});
    EXPECT_TRUE(passes_after_a_fork(expect_only_the_cpu)) << "in a grandchild";
  }));
  plan->run();
  EXPECT_TRUE(holds(*x, oracle::vector({-1, -2})));
}

TEST(GpuFork, AChildOfAProcessThatUsedTheGpuHasOnlyTheCpu) {
  EXPECT_TRUE(succeeded(fork_after_using_the_gpu.run()));
  EXPECT_TRUE(succeeded(fork_after_using_the_gpu.run({{"SPARSEFUSE_SYNC", "1"}})))
      << "with no pool";
}

SPARSEFUSE_CHILD_PROGRAM(fork_before_and_after_another_library_starts_cuda) {
  EXPECT_TRUE(passes_after_a_fork([] { EXPECT_TRUE(dsl::cuda_available()); }));
  void* const start = emulator::symbols().find(dsl::detail::cuda_api::Library::driver, "cuInit");
  ASSERT_EQ(reinterpret_cast<decltype(&cuInit)>(start)(0), CUDA_SUCCESS);
  EXPECT_TRUE(passes_after_a_fork(expect_only_the_cpu));
}

TEST(GpuEmulatedFork, AChildHasTheGpuOnlyIfNothingHadStartedCuda) {
  EXPECT_TRUE(succeeded(fork_before_and_after_another_library_starts_cuda.run()));
}

}  // namespace
}  // namespace sparsefuse_test
