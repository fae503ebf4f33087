#include "runtime/cuda/graphs/host_value_table.hpp"

#include <algorithm>

#include "codegen/cuda/cuda_control.hpp"
#include "runtime/cuda/fixed_kernels.hpp"
#include "runtime/cuda/graphs/graph_recorder.hpp"

namespace dsl::detail {
namespace {

using prelude::HostValue;

/// While it lives, this thread may allocate although it is capturing.
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const GpuContext& context) : context_(context) { exchange(); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() {
    context_.release_now([&] { exchange(); });
  }

 private:
  void exchange() { context_.driver.cuThreadExchangeStreamCaptureMode(&other_mode_); }

  const GpuContext& context_;
  CUstreamCaptureMode other_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

class GpuHostValueTable final : public HostValueTable {
 public:
  GpuHostValueTable(const GpuQueue& queue, Index count)
      : queue_(queue),
        count_(count),
        memory_(queue.allocate(bytes(), Contents::any)),
        set_values_(fixed_entry<emit_cuda_host_values>(queue, "set_values")),
        advance_keys_(fixed_entry<emit_cuda_host_values>(queue, "advance_keys")) {
    constexpr Index most = prelude::host_values_per_launch;
    for (Index first = 0; first < count; first += most)
      parts_.push_back({on_device() + first, std::min(most, count - first), {}});
  }

  HostValue* on_device() const override { return static_cast<HostValue*>(memory_.get()); }

  void set(std::span<const HostValue> values) override {
    for (prelude::HostValueArguments& part : parts_)
      std::copy_n(values.begin() + (part.table - on_device()), part.count, part.values);
  }

  void send() override {
    const Detour* detour = Detour::of(queue_.stream);
    GraphRecorder* recorder = detour != nullptr ? detour->recorder : nullptr;
    for (prelude::HostValueArguments& part : parts_)
      recorder != nullptr ? recorder->add_changing_launch(set_values_, &part)
                          : set_values_.launch(1, &part);
  }

  void send_what_is_filled(Fill fill) override {
    const cuda_api::Driver& driver = queue_.context.driver;
    queue_.stream.submit([&](CUstream stream) {
      if (!pinned_) {
        const RelaxedCapture relaxed(queue_.context);
        pinned_ = pinned_memory(queue_.context, bytes());
        fill_ = std::move(fill);
      }
      driver.cuLaunchHostFunc(stream, fill_pinned, this);
      driver.cuMemcpyHtoDAsync(device_address(on_device()), pinned_.get(), bytes(), stream);
    });
  }

  void advance_keys() override {
    for (prelude::HostValueArguments& part : parts_) advance_keys_.launch(1, &part);
  }

 private:
  Index bytes() const { return count_ * Index{sizeof(HostValue)}; }

  static void fill_pinned(void* table) {
    const auto& self = *static_cast<const GpuHostValueTable*>(table);
    self.fill_(
        {reinterpret_cast<HostValue*>(self.pinned_.get()), static_cast<std::size_t>(self.count_)});
  }

  const GpuQueue& queue_;
  Index count_;
  std::shared_ptr<void> memory_;
  GpuEntry set_values_, advance_keys_;
  std::vector<prelude::HostValueArguments> parts_;
  std::shared_ptr<std::byte> pinned_;
  Fill fill_;
};

}  // namespace

std::unique_ptr<HostValueTable> gpu_host_value_table(const GpuQueue& queue, Index count) {
  return std::make_unique<GpuHostValueTable>(queue, count);
}

}  // namespace dsl::detail
