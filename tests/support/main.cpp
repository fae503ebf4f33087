// The tests' entry point, which puts the CUDA doubles in place where they are needed.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "support/gpu.hpp"

#ifdef SPARSEFUSE_TESTS_HAVE_A_GPU
#include "cuda_doubles/doubles.hpp"
#include "support/process.hpp"

namespace sparsefuse_test {
namespace {

std::string test_setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// It goes around the library, which keeps the first driver that it loads.
bool a_real_gpu_is_here() {
  namespace api = dsl::detail::cuda_api;
  api::SymbolSource& installed = api::installed_libraries();
  if (!installed.open(api::Library::driver).empty()) return false;
  const auto start =
      reinterpret_cast<decltype(&cuInit)>(installed.find(api::Library::driver, "cuInit"));
  return start != nullptr && start(0) == CUDA_SUCCESS;
}

/// The library may catch an error status, so a broken protocol must fail the test by itself.
class ViolationCheck final : public testing::EmptyTestEventListener {
  void OnTestEnd(const testing::TestInfo& /*test*/) override {
    for (const std::string& violation : cuda_doubles::take_violations()) ADD_FAILURE() << violation;
    cuda_doubles::clear_calls();
  }
};

/// Threads that exchange data need a barrier, and whether they have enough of them shows only in
/// some orders. So the tests that reached one run again, forward and reversed.
class OtherThreadOrders final : public testing::EmptyTestEventListener {
  void OnTestEnd(const testing::TestInfo& test) override {
    if (cuda_doubles::take_barrier_seen())
      filter_ += std::string(test.test_suite_name()) + '.' + test.name() + ':';
  }

  void OnEnvironmentsTearDownStart(const testing::UnitTest& /*tests*/) override {
    if (filter_.empty()) return;
    const std::string self = std::filesystem::read_symlink("/proc/self/exe");
    for (const char* order : {"forward", "reversed"}) {
      Process again({self, "--gtest_brief=1", "--gtest_filter=" + filter_},
                    {{"SPARSEFUSE_TEST_THREAD_ORDER", order}});
      EXPECT_TRUE(succeeded(again.wait())) << "with SPARSEFUSE_TEST_THREAD_ORDER=" << order;
    }
  }

  std::string filter_;
};

void prepare_the_gpu() {
  using cuda_doubles::ThreadOrder;
  if (!gpu_is_emulated()) return;
  cuda_doubles::install();
  const std::string order = test_setting("SPARSEFUSE_TEST_THREAD_ORDER");
  cuda_doubles::set_thread_order(order == "forward"    ? ThreadOrder::forward
                                 : order == "reversed" ? ThreadOrder::reversed
                                                       : ThreadOrder::shuffled);
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  listeners.Append(new ViolationCheck);
  if (order == "all") listeners.Append(new OtherThreadOrders);
}

}  // namespace

bool gpu_is_emulated() {
  static const std::string asked = test_setting("SPARSEFUSE_TEST_GPU");
  static const bool emulated = asked == "emulated" || (asked != "real" && !a_real_gpu_is_here());
  return emulated;
}

}  // namespace sparsefuse_test
#else
bool sparsefuse_test::gpu_is_emulated() { return false; }
#endif

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
#ifdef SPARSEFUSE_TESTS_HAVE_A_GPU
  sparsefuse_test::prepare_the_gpu();
#endif
  return RUN_ALL_TESTS();
}
