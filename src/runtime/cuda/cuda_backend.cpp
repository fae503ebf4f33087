#include "runtime/cuda/cuda_backend.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>

#include "dsl/errors.hpp"
#include "dsl/runtime.hpp"
#include "runtime/cuda/driver/gpu_compiler.hpp"
#include "runtime/cuda/driver/gpu_kernel.hpp"
#include "runtime/cuda/gpu_queue.hpp"
#include "runtime/jit/loaded_kernels.hpp"
#include "support/log.hpp"

namespace dsl::detail {
namespace {

/// At each end, the stream that is left joins the sequence, and then the one that takes over.
class DetourToCaller final : public CallersStream {
 public:
  DetourToCaller(const GpuStream& sequence, CUstream stream) : sequence_(sequence) {
    sequence.check_callers(stream);
    sequence.join();
    detour_.emplace(sequence, stream, Detour::Kind::scope);
    sequence.join();
  }

  ~DetourToCaller() override {
    if (cuda_api::driver_is_inherited()) return;
    sequence_.context.release_now([&] { sequence_.join(&*detour_); });
    detour_.reset();
    sequence_.join_quietly();
  }

 private:
  const GpuStream& sequence_;
  std::optional<Detour> detour_;
};

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(const GpuContext& context) : context_(context), queue_(context) {}

  Machine machine() const override { return {context_.architecture()}; }
  const GpuQueue& default_queue() const override { return queue_; }
  void check_address(std::string_view call, const void* data) const override {
    queue_.memory.check_address(call, data);
  }

  std::unique_ptr<CallersStream> use_stream(void* handle) const override {
    queue_.steering()->release_what_captures_kept();
    return std::make_unique<DetourToCaller>(queue_.stream, static_cast<CUstream>(handle));
  }
  std::optional<const void*> callers_stream() const override {
    const Detour* detour = Detour::of(queue_.stream);
    if (detour == nullptr) return {};
    // That handle is another stream in each thread.
    static thread_local const char this_thread = 0;
    return detour->stream == CU_STREAM_PER_THREAD ? static_cast<const void*>(&this_thread)
                                                  : detour->stream;
  }
  void order_with_other_libraries() const override {
    callers_stream() ? queue_.stream.join() : wait_for_all_streams();
  }
  void wait_for_all_streams() const override { context_.wait_for_all_streams(); }

  /// Nothing runs without NVRTC, so there is nothing to fall back on.
  bool has_compiler() const override { return true; }

  std::vector<KernelPtr> load(std::span<const std::string> sources) const override {
    return kernels_.get(sources, [&](LoadedKernels::Wanted& wanted) {
      std::vector<std::string_view> missing;
      for (const auto& [source, kernel] : wanted) {
        if (!kernel) missing.push_back(source);
      }
      const std::vector<GpuBinary> binaries = compile_for_gpu(missing, context_.architecture());
      for (std::size_t index = 0; index < missing.size(); ++index) {
        wanted[missing[index]] = std::make_shared<GpuKernel>(context_, binaries[index].image);
      }
    });
  }

 private:
  const GpuContext& context_;
  GpuQueue queue_;
  mutable LoadedKernels kernels_;
};

struct OpenGpu {
  explicit OpenGpu(int ordinal) : context(ordinal) {}

  const GpuContext context;
  std::optional<CudaBackend> backend;
};

/// By ordinal. Never destroyed: at exit the driver may be gone, and tensors may not be.
std::map<int, OpenGpu>& open_gpus() {
  static auto& gpus = *new std::map<int, OpenGpu>;
  return gpus;
}

std::vector<const GpuQueue*> open_queues() {
  std::vector<const GpuQueue*> queues;
  if (cuda_api::driver_is_inherited()) return queues;  // they are the parent's
  const auto lock = hold(Lock::gpus);
  for (const auto& [ordinal, gpu] : open_gpus()) {
    if (gpu.backend) queues.push_back(&gpu.backend->default_queue());
  }
  return queues;
}

/// Null if this process can use no GPU.
const cuda_api::Driver* usable_driver() {
  try {
    cuda_api::refuse_an_inherited_driver();
    return &cuda_api::driver();
  } catch (const DeviceError& error) {
    log_line(error.what());
    return nullptr;
  }
}

}  // namespace

const Backend& cuda_backend(int ordinal) {
  try {
    cuda_api::refuse_an_inherited_driver();
    const auto lock = hold(Lock::gpus);
    OpenGpu& gpu = open_gpus().try_emplace(ordinal, ordinal).first->second;
    return gpu.backend ? *gpu.backend : gpu.backend.emplace(gpu.context);
  } catch (const DeviceError& error) {
    throw DeviceError(fmt::format("cuda:{} cannot be used: {}", ordinal, error.what()));
  }
}

void wait_for_gpus_in_use() {
  const cuda_api::Driver* driver = usable_driver();
  if (driver == nullptr) return;
  int count = 0;
  driver->cuDeviceGetCount(&count);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    CUdevice device = 0;
    unsigned flags = 0;
    int in_use = 0;
    driver->cuDeviceGet(&device, ordinal);
    driver->cuDevicePrimaryCtxGetState(device, &flags, &in_use);
    if (in_use != 0) cuda_backend(ordinal).wait_for_all_streams();
  }
}

void release_gpu_pools() {
  for (const GpuQueue* queue : open_queues()) {
    queue->steering()->release_what_captures_kept();
    queue->memory.release_pool();
  }
}

}  // namespace dsl::detail

bool dsl::cuda_available() {
  using namespace detail;
  try {
    const int architecture = cuda_backend(0).machine().architecture;
    return std::ranges::any_of(compilable_architectures(),
                               [&](int known) { return known <= architecture; });
  } catch (const DeviceError& error) {
    log_line(error.what());
    return false;
  }
}

void dsl::synchronize() {
  using namespace detail;
  for (const GpuQueue* queue : open_queues()) {
    queue->wait();
    queue->steering()->release_what_captures_kept();
    queue->context.report_failed_releases();
  }
}
