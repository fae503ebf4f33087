// One GPU's primary context, which the CUDA runtime and PyTorch share.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/cuda/driver/api.hpp"

namespace dsl::detail {

class GpuStream;

/// It must never be destroyed: tensors may be freed while the process exits.
class GpuContext {
 public:
  /// Throws `DeviceError` if there is no such GPU.
  explicit GpuContext(int ordinal);

  int ordinal() const { return ordinal_; }
  CUcontext handle() const { return context_; }
  /// The compute capability, such as 90.
  int architecture() const { return architecture_; }
  /// Calls `work` with the context current, and leaves the thread's own as it was.
  template <class Work>
  void within(const Work& work) const {
    cuda_api::refuse_an_inherited_driver();
    driver.cuCtxPushCurrent(context_);
    CUcontext popped = nullptr;
    try {
      work();
    } catch (...) {
      driver.cuCtxPopCurrent.unchecked(&popped);
      throw;
    }
    driver.cuCtxPopCurrent(&popped);
  }

  /// Waits for the streams of the whole process.
  void wait_for_all_streams() const;

  /// Lets copies from that GPU go past the host, if the two are joined.
  void open_path_from(const GpuContext& peer) const;

  /// Names the work that releases wait for.
  void release_after_work_of(const GpuStream* stream) const { stream_ = stream; }
  /// For destructors: calls `free` in the context, once the work started so far is done. A failure
  /// is kept for `report_failed_releases`.
  void release_after_work(std::function<void()> free) const noexcept;
  /// The same, at once, for what only the host uses.
  void release_now(const std::function<void()>& free) const noexcept;
  /// An object that the driver lets go while it is still in use.
  template <class Object, class Destroy>
  std::shared_ptr<Object> owned(Object* object, const Destroy& destroy) const {
    return {object, [this, &destroy](Object* dying) {
              release({[&destroy, dying] { destroy(dying); }, false});
            }};
  }
  /// Throws the first failure of a release since the last call, if there was one.
  void report_failed_releases() const;

  const cuda_api::Driver& driver;

 private:
  struct Release {
    std::function<void()> free;
    bool follows_work;
  };

  void release(Release wanted) const noexcept;
  void release_waiting() const noexcept;

  int ordinal_;
  int architecture_ = 0;
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  mutable std::atomic<const GpuStream*> stream_ = nullptr;
  mutable std::vector<int> peers_;
  mutable std::vector<Release> waiting_releases_;
  mutable std::string release_failure_;
};

inline CUdeviceptr device_address(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

}  // namespace dsl::detail
