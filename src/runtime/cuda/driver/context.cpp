#include "runtime/cuda/driver/context.hpp"

#include <fmt/format.h>

#include <utility>

#include "dsl/errors.hpp"
#include "support/locks.hpp"
#include "support/log.hpp"

namespace dsl::detail {

GpuContext::GpuContext(int ordinal) : driver(cuda_api::driver()), ordinal_(ordinal) {
  int count = 0;
  driver.cuDeviceGetCount(&count);
  if (count == 0) throw DeviceError("the NVIDIA driver finds no GPU");
  if (ordinal < 0 || ordinal >= count) {
    throw DeviceError(fmt::format("there is no GPU with that number: the driver finds {}", count));
  }
  CUdevice device = 0;
  driver.cuDeviceGet(&device, ordinal);
  int major = 0, minor = 0;
  driver.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  driver.cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  architecture_ = 10 * major + minor;

  driver.cuDevicePrimaryCtxRetain(&context_, device);
}

void GpuContext::add_stream(CUstream stream) const {
  const auto lock = hold(Lock::releases);
  streams_.push_back(stream);
}

void GpuContext::remove_stream(CUstream stream) const {
  const auto lock = hold(Lock::releases);
  std::erase(streams_, stream);
}

void GpuContext::wait_for_all_streams() const {
  within([&] { driver.cuCtxSynchronize(); });
}

void GpuContext::release_after_work(std::function<void()> free) const noexcept {
  if (cuda_api::driver_is_inherited()) return;  // it is the parent's
  release_now([&] {
    const auto lock = hold(Lock::releases);
    waiting_releases_.push_back(std::move(free));
  });
  release_waiting();
}

/// If the context cannot be entered, they wait for the next attempt.
void GpuContext::release_waiting() const noexcept {
  release_now([&] {
    within([&] {
      // Taken before the wait, which then covers all work on them, whichever thread started it.
      auto lock = hold(Lock::releases);
      const std::vector<std::function<void()>> releases = std::exchange(waiting_releases_, {});
      const std::vector<CUstream> streams = streams_;
      lock.unlock();
      for (CUstream stream : streams) release_now([&] { driver.cuStreamSynchronize(stream); });
      for (const std::function<void()>& free : releases) release_now(free);
    });
  });
}

void GpuContext::release_now(const std::function<void()>& free) const noexcept {
  try {
    free();
  } catch (const std::exception& error) {
    log_line(error.what());
    const auto lock = hold(Lock::releases);
    if (release_failure_.empty()) release_failure_ = error.what();
  }
}

void GpuContext::report_failed_releases() const {
  auto lock = hold(Lock::releases);
  if (release_failure_.empty()) return;
  const std::string failure = std::exchange(release_failure_, {});
  lock.unlock();
  release_waiting();
  throw DeviceError(fmt::format("while freeing a resource of cuda:{}: {}", ordinal_, failure));
}

}  // namespace dsl::detail
