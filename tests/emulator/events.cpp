// The emulated driver's events, which also carry dependencies within a capture.
#include <algorithm>
#include <chrono>

#include "emulator/exports.hpp"
#include "emulator/streams.hpp"

namespace sparsefuse_test::emulator {
namespace {

using EventTime = std::chrono::steady_clock::time_point;

struct Event {
  int device;
  bool timed;
  // Where it was last recorded: at a ticket, or in a capture.
  Ticket ticket = 0;
  std::shared_ptr<EventTime> reached_at = nullptr;
  std::shared_ptr<Capture> capture = nullptr;
  std::vector<CUgraphNode> frontier = {};
};

auto& events() { return immortal<Registry<CUevent, Event>>(); }

/// One that the host may wait for or query.
const Event& uncaptured_event(CUevent handle) {
  const Event& event = events().at(handle, "the event");
  if (event.capture != nullptr)
    break_capture(*event.capture, "the event was recorded in a capture", CUDA_ERROR_CAPTURED_EVENT);
  require_unsafe_calls_allowed();
  return event;
}

void wait_within_capture(Stream& stream, const Event& event) {
  Capture& capture = *event.capture;
  if (capture.streams.empty())
    throw Violation("the event's capture has ended", CUDA_ERROR_CAPTURED_EVENT);
  require_valid(capture);
  if (stream.kind == StreamKind::legacy)
    break_capture(capture, "the legacy stream cannot join a capture");
  if (stream.capture == nullptr) {
    stream.capture = event.capture;
    capture.streams.push_back(&stream);
  } else if (stream.capture != event.capture) {
    capture.invalidated = true;
    break_capture(*stream.capture, "it would merge two captures", CUDA_ERROR_STREAM_CAPTURE_MERGE);
  }
  for (CUgraphNode node : event.frontier) {
    if (std::ranges::count(stream.frontier, node) == 0) stream.frontier.push_back(node);
  }
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  require((flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)) == 0, "unknown flags");
  *event = events().add({current_device(), (flags & CU_EVENT_DISABLE_TIMING) == 0});
  ++state().reusable.events;
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  events().remove(event, "the event");
  --state().reusable.events;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent handle, CUstream stream_handle) {
  Event& event = events().at(handle, "the event");
  Stream& stream = stream_of(stream_handle);
  require_current(event.device, "the event");
  if (stream.capture != nullptr) {
    require_valid(*stream.capture);
    event = {event.device, event.timed, 0, nullptr, stream.capture, stream.frontier};
    return CUDA_SUCCESS;
  }
  const auto time = std::make_shared<EventTime>();
  const Ticket ticket =
      submit(stream, {WorkKind::marker, [time] { *time = EventTime::clock::now(); }});
  event = {event.device, event.timed, ticket, time};
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream_handle, CUevent handle, unsigned flags) {
  require(flags == CU_EVENT_WAIT_DEFAULT, "the emulator has no external event nodes");
  const Event& event = events().at(handle, "the event");
  Stream& stream = stream_of(stream_handle);
  if (state().ignored_event_waits.erase(state().event_wait_count++) > 0) return CUDA_SUCCESS;
  if (event.capture != nullptr) {
    wait_within_capture(stream, event);
  } else if (stream.capture == nullptr) {
    submit(stream, {}, {event.ticket});
  } else if (event.ticket != 0) {
    require_valid(*stream.capture);
    break_capture(*stream.capture, "the event was recorded outside the stream's capture",
                  CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  }
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
  return poll(uncaptured_event(event).ticket) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event) {
  const Ticket ticket = uncaptured_event(event).ticket;
  ++state().traffic.waits;
  wait_for({ticket});
  return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent first, CUevent second) {
  const Event &start = uncaptured_event(first), &end = uncaptured_event(second);
  require(start.timed && end.timed, "an event was created without timing");
  require(start.ticket != 0 && end.ticket != 0, "an event has not been recorded");
  require(start.device == end.device, "the events belong to different devices");
  if (is_pending(start.ticket) || is_pending(end.ticket)) return CUDA_ERROR_NOT_READY;
  *milliseconds =
      std::chrono::duration<float, std::milli>(*end.reached_at - *start.reached_at).count();
  return CUDA_SUCCESS;
}

}  // namespace

Exports event_exports() {
  return {SPARSEFUSE_EMULATED(cuEventCreate),     SPARSEFUSE_EMULATED(cuEventDestroy),
          SPARSEFUSE_EMULATED(cuEventRecord),     SPARSEFUSE_EMULATED(cuStreamWaitEvent),
          SPARSEFUSE_EMULATED(cuEventQuery),      SPARSEFUSE_EMULATED(cuEventSynchronize),
          SPARSEFUSE_EMULATED(cuEventElapsedTime)};
}

}  // namespace sparsefuse_test::emulator
