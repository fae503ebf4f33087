// Streams, and their capture into graphs. Each function throws a `Violation` where a rule is
// broken.
#pragma once

#include <memory>
#include <thread>

#include "emulator/schedule.hpp"

namespace sparsefuse_test::emulator {

struct Stream;

struct Capture {
  std::uint64_t id;
  CUgraph graph;
  bool made_graph;
  CUstreamCaptureMode mode;
  /// The first began it, and the others joined it by waiting for its events.
  std::vector<Stream*> streams;
  std::thread::id thread = std::this_thread::get_id();
  bool invalidated = false;
};

enum class StreamKind { legacy, blocking, non_blocking };

struct Stream {
  int device;
  StreamKind kind;
  Ticket last = 0;
  std::shared_ptr<Capture> capture = nullptr;
  /// The nodes on which the next one that is captured depends.
  std::vector<CUgraphNode> frontier = {};
};

/// It must be a default stream, or be live in the current context.
Stream& stream_of(CUstream handle);
/// For a query, which the manual ties to no context.
Stream& stream_on_any_device(CUstream handle);

/// Queues the work, or adds it to the stream's capture and returns 0.
Ticket submit(Stream& stream, Work work, Tickets also_after = {});

void record_in_capture(Stream& stream, Work work);
/// Invalidates the capture, as a call does that breaks its rules.
[[noreturn]] void break_capture(Capture& capture, const std::string& why,
                                CUresult status = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
/// Throws a `Refusal` if it has been invalidated.
void require_valid(const Capture& capture);
/// For a call that no capture can hold, or that needs the stream's work to be done.
void require_not_capturing(const Stream& stream);
/// For a call that waits for all of a device's streams.
void require_no_capture_on(int device);
/// For what the manual calls a potentially unsafe call, which capture modes may prohibit.
void require_unsafe_calls_allowed();

}  // namespace sparsefuse_test::emulator
