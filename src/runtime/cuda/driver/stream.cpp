#include "runtime/cuda/driver/stream.hpp"

#include <fmt/format.h>

#include <atomic>

#include "dsl/errors.hpp"
#include "runtime/transfers.hpp"
#include "support/locks.hpp"

namespace dsl::detail {
namespace {

constinit thread_local Detour* newest_detour = nullptr;
constinit std::atomic<std::uint64_t> detours_taken = 0;

std::uint64_t serial_of(const Detour* detour) { return detour != nullptr ? detour->serial : 0; }

}  // namespace

GpuEvent::GpuEvent(const GpuContext& context) {
  context.within([&] {
    CUevent event = nullptr;
    context.driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    event_ = context.owned(event, context.driver.cuEventDestroy);
  });
}

std::shared_ptr<CUstream_st> new_stream(const GpuContext& context, CUstream_flags flags) {
  std::shared_ptr<CUstream_st> owner;
  context.within([&] {
    CUstream stream = nullptr;
    context.driver.cuStreamCreate(&stream, flags);
    owner = context.owned(stream, context.driver.cuStreamDestroy);
  });
  return owner;
}

Detour::Detour(const GpuStream& sequence, CUstream to, Kind of_kind, GraphRecorder* into)
    : stream(to),
      kind(of_kind),
      recorder(into),
      serial(++detours_taken),
      sequence_(sequence),
      earlier_(newest_detour) {
  newest_detour = this;
}

/// Scopes that are held by pointers may end in any order.
Detour::~Detour() {
  Detour** link = &newest_detour;
  while (*link != nullptr && *link != this) link = &(*link)->earlier_;
  if (*link == this) *link = earlier_;
}

const Detour* Detour::of(const GpuStream& sequence) {
  const Detour* detour = newest_detour;
  while (detour != nullptr && &detour->sequence_ != &sequence) detour = detour->earlier_;
  return detour;
}

GpuStream::GpuStream(const GpuContext& opened)
    : context(opened), own_(new_stream(opened, CU_STREAM_DEFAULT)), latest_(opened) {
  context.release_after_work_of(this);
}

void GpuStream::join(const Detour* detour) const {
  if (detour == nullptr || detour->kind == Detour::Kind::captured) return;
  context.within([&] {
    if (!is_capturing(detour->stream)) end_turn(detour);
  });
}

void GpuStream::join_quietly() const noexcept {
  if (Detour::of(*this) != nullptr && !cuda_api::driver_is_inherited())
    context.release_now([&] { join(); });
}

void GpuStream::follow(const GpuStream& other) const {
  const GpuEvent reached(other.context);
  const cuda_api::Driver& driver = context.driver;
  other.submit_once([&](CUstream stream) { driver.cuEventRecord(reached.get(), stream); });
  submit_once([&](CUstream stream) {
    driver.cuStreamWaitEvent(stream, reached.get(), CU_EVENT_WAIT_DEFAULT);
  });
}

void GpuStream::wait() const {
  submit_once([&](CUstream stream) { context.driver.cuStreamSynchronize(stream); });
  note_wait();
}

void GpuStream::wait_at_home() const {
  start_turn(nullptr);
  context.driver.cuStreamSynchronize(own_.get());
  note_wait();
}

bool GpuStream::is_captured() const {
  const Detour* detour = Detour::of(*this);
  if (detour == nullptr) return false;
  bool captured = detour->kind == Detour::Kind::captured;
  if (!captured) context.within([&] { captured = is_capturing(detour->stream); });
  return captured;
}

void GpuStream::refuse_capture() const {
  if (const Detour* detour = Detour::of(*this)) context.within([&] { refuse_capture(detour); });
}

void GpuStream::refuse_capture(const Detour* detour) const {
  if (detour == nullptr) return;
  if (detour->kind == Detour::Kind::scope && !is_capturing(detour->stream)) return;
  throw DeviceError(
      fmt::format("the stream of cuda:{} is being captured into a graph, which can hold only the "
                  "runs of plans; make tensors and compile plans before the capture, and read "
                  "results after it",
                  context.ordinal()));
}

void GpuStream::check_callers(CUstream stream) const {
  context.within([&] {
    if (is_capturing(stream)) return;  // which a query might break
    CUcontext owner = nullptr;
    context.driver.cuStreamGetCtx(stream, &owner);
    if (owner != context.handle())
      throw DeviceError(fmt::format("the stream is not one of cuda:{}", context.ordinal()));
  });
}

bool GpuStream::is_capturing(CUstream stream) const {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  context.driver.cuStreamIsCapturing(stream, &status);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void GpuStream::start_turn(const Detour* detour) const {
  const auto lock = hold(Lock::gpu_turns);
  follow_latest(detour);
}

// Another thread may have had a turn meanwhile. The caller's stream is marked now, as by the next
// turn it may be gone, or be in a capture.
void GpuStream::end_turn(const Detour* detour) const {
  try {
    const auto lock = hold(Lock::gpu_turns);
    follow_latest(detour);
    if (detour != nullptr) context.driver.cuEventRecord(latest_.get(), detour->stream);
  } catch (const DeviceError&) {
    // Nothing could follow this turn's work, whose memory is about to be freed.
    context.driver.cuStreamSynchronize.unchecked(stream_of(detour));
    throw;
  }
}

void GpuStream::follow_latest(const Detour* detour) const {
  if (latest_detour_ == serial_of(detour)) return;
  if (latest_detour_ == 0) context.driver.cuEventRecord(latest_.get(), own_.get());
  context.driver.cuStreamWaitEvent(stream_of(detour), latest_.get(), CU_EVENT_WAIT_DEFAULT);
  latest_detour_ = serial_of(detour);
}

}  // namespace dsl::detail
