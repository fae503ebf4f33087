#include "runtime/cuda/driver/context.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "dsl/errors.hpp"
#include "runtime/cuda/driver/stream.hpp"
#include "runtime/transfers.hpp"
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
  driver.cuDeviceGet(&device_, ordinal);
  int major = 0, minor = 0;
  driver.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device_);
  driver.cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device_);
  architecture_ = 10 * major + minor;

  driver.cuDevicePrimaryCtxRetain(&context_, device_);
}

void GpuContext::wait_for_all_streams() const {
  const auto lock = hold(Lock::recording);  // it would break a capture
  within([&] { driver.cuCtxSynchronize(); });
  note_wait();
}

void GpuContext::open_path_from(const GpuContext& peer) const {
  const auto lock = hold(Lock::gpu_turns);
  if (std::ranges::count(peers_, peer.ordinal_) > 0) return;
  within([&] {
    int is_joined = 0;
    driver.cuDeviceCanAccessPeer(&is_joined, device_, peer.device_);
    if (is_joined == 0) return;
    const CUresult status = driver.cuCtxEnablePeerAccess.unchecked(peer.context_, 0);
    if (status != CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED && status != CUDA_ERROR_TOO_MANY_PEERS)
      cuda_api::check(status, "cuCtxEnablePeerAccess");
  });
  peers_.push_back(peer.ordinal_);
}

void GpuContext::release_after_work(std::function<void()> free) const noexcept {
  release({std::move(free), true});
}

void GpuContext::release(Release wanted) const noexcept {
  if (cuda_api::driver_is_inherited()) return;  // it is the parent's
  release_now([&] {
    const auto lock = hold(Lock::releases);
    waiting_releases_.push_back(std::move(wanted));
  });
  release_waiting();
}

/// If the context cannot be entered, or a wait would break a capture, they are left for the next
/// attempt.
void GpuContext::release_waiting() const noexcept {
  release_now([&] {
    const GpuStream* const stream = stream_;
    if (stream != nullptr && stream->is_captured()) return;
    within([&] {
      // Taken before the wait, which then covers all work on them, whichever thread started it.
      auto lock = hold(Lock::releases);
      const std::vector<Release> releases = std::exchange(waiting_releases_, {});
      lock.unlock();
      if (stream != nullptr && std::ranges::any_of(releases, &Release::follows_work))
        release_now([&] { stream->wait_at_home(); });
      for (const Release& each : releases) release_now(each.free);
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
  if (!waiting_releases_.empty()) {
    lock.unlock();
    release_waiting();
    lock.lock();
  }
  if (release_failure_.empty()) return;
  const std::string failure = std::exchange(release_failure_, {});
  throw DeviceError(fmt::format("while freeing a resource of cuda:{}: {}", ordinal_, failure));
}

}  // namespace dsl::detail
