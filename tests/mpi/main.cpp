// Runs each test on every rank. Rank 0 prints as usual, and the others print only their failures.
#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <string>

#include "fixtures/gpu.hpp"
#include "mpi/world.hpp"

namespace sparsefuse_test {
namespace {

std::string place_of_running_test() {
  const testing::TestInfo* test = testing::UnitTest::GetInstance()->current_test_info();
  const std::string rank = "rank " + std::to_string(world_rank());
  return test == nullptr ? rank : rank + ", in " + test->test_suite_name() + '.' + test->name();
}

class FailurePrinter final : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override { place_ = place_of_running_test(); }

  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (result.failed())
      std::cout << (testing::Message() << place_ << ": " << result) << std::flush;
  }

  std::string place_ = place_of_running_test();
};

/// Ends a rank that hangs in a test, whereupon the launcher ends the rest.
class Watchdog final : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override {
    last_words = place_of_running_test() + ": timed out\n";
    std::signal(SIGALRM, [](int /*signal*/) {
      [[maybe_unused]] const auto written = write(STDERR_FILENO, words, length);
      _exit(1);
    });
    words = last_words.data();
    length = last_words.size();
    const char* seconds = std::getenv("SPARSEFUSE_TEST_TIMEOUT");
    alarm(seconds != nullptr ? std::stoi(seconds) : 300);
  }

  void OnTestEnd(const testing::TestInfo& /*test*/) override { MPI_Barrier(MPI_COMM_WORLD); }

  std::string last_words;
  static inline const char* volatile words = nullptr;
  static inline volatile std::size_t length = 0;
};

int run_on_all_ranks() {
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  if (world_rank() != 0) {
    delete listeners.Release(listeners.default_result_printer());
    listeners.Append(new FailurePrinter);
  }
  listeners.Append(new Watchdog);
  prepare_the_gpu();

  int status = RUN_ALL_TESTS();
  const int own_status = status;
  MPI_Allreduce(MPI_IN_PLACE, &status, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  if (world_rank() == 0 && status != own_status) std::cout << "[  FAILED  ] on another rank\n";
  return status;
}

}  // namespace
}  // namespace sparsefuse_test

int main(int argc, char** argv) {
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  testing::InitGoogleMock(&argc, argv);
  const int status = sparsefuse_test::run_on_all_ranks();
  MPI_Finalize();
  return status;
}
