// The emulated driver's stream capture, and what it forbids.
#include <algorithm>
#include <array>

#include "emulator/exports.hpp"
#include "emulator/graphs.hpp"
#include "emulator/streams.hpp"

namespace sparsefuse_test::emulator {
namespace {

struct Captures {
  std::vector<std::shared_ptr<Capture>> ongoing;
  std::uint64_t begun = 0;
};

Captures& captures() { return immortal<Captures>(); }

thread_local CUstreamCaptureMode thread_capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

void require_capture_mode(CUstreamCaptureMode mode) {
  require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED, "unknown capture mode");
}

bool prohibits_unsafe_calls(const Capture& capture) {
  if (thread_capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return false;
  if (capture.thread == std::this_thread::get_id())
    return capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
  return capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
         thread_capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

/// Null unless it is the legacy stream, and would depend on a stream that is capturing.
Capture* capture_that_blocks(const Stream& stream) {
  if (stream.kind != StreamKind::legacy) return nullptr;
  for (const auto& capture : captures().ongoing) {
    for (const Stream* member : capture->streams) {
      if (member->device == stream.device && member->kind == StreamKind::blocking)
        return capture.get();
    }
  }
  return nullptr;
}

Stream& stream_to_capture(CUstream handle, CUstreamCaptureMode mode) {
  Stream& stream = stream_of(handle);
  require_capture_mode(mode);
  if (stream.kind == StreamKind::legacy)
    throw Violation("the legacy stream cannot be captured", CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  if (stream.capture != nullptr)
    throw Violation("the stream is capturing already", CUDA_ERROR_ILLEGAL_STATE);
  return stream;
}

void begin_capture(Stream& stream, CUgraph graph, bool made_graph, CUstreamCaptureMode mode) {
  graph_of(graph).is_being_captured = true;
  stream.capture =
      std::make_shared<Capture>(Capture{++captures().begun, graph, made_graph, mode, {&stream}});
  captures().ongoing.push_back(stream.capture);
}

bool is_joined(const Capture& capture) {
  const Graph& graph = graph_of(capture.graph);
  const std::vector<bool> reached = graph.ancestry_of(capture.streams.front()->frontier);
  return std::ranges::all_of(capture.streams, [&](const Stream* stream) {
    return std::ranges::all_of(graph.places_of(stream->frontier),
                               [&](std::size_t place) { return reached[place]; });
  });
}

void close_capture(const std::shared_ptr<Capture>& capture) {
  for (Stream* stream : std::exchange(capture->streams, {})) {
    stream->capture = nullptr;
    stream->frontier.clear();
  }
  std::erase(captures().ongoing, capture);
  graph_of(capture->graph).is_being_captured = false;
  if (capture->invalidated) spoil_graph(capture->graph);
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  Stream& stream = stream_to_capture(handle, mode);
  begin_capture(stream, create_graph(), true, mode);
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCaptureToGraph(CUstream handle, CUgraph graph, const CUgraphNode* nodes,
                                     const CUgraphEdgeData* edges, std::size_t count,
                                     CUstreamCaptureMode mode) {
  Stream& stream = stream_to_capture(handle, mode);
  require(!graph_of(graph).is_being_captured, "another capture is filling the graph");
  stream.frontier = graph_of(graph).dependencies(nodes, edges, count);
  begin_capture(stream, graph, false, mode);
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  Stream& stream = stream_of(handle);
  const std::shared_ptr<Capture> capture = stream.capture;
  if (capture == nullptr) throw Violation("the stream is not capturing", CUDA_ERROR_ILLEGAL_STATE);
  if (capture->streams.front() != &stream)
    break_capture(*capture, "the capture began on another stream",
                  CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
      capture->thread != std::this_thread::get_id())
    break_capture(*capture, "the capture began on another thread",
                  CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
  require(graph != nullptr || !capture->made_graph, "there is no place for the graph");

  capture->invalidated |= state().call_fails || state().graph_fault == GraphFault::captures_fail;
  const bool unjoined = !capture->invalidated && !is_joined(*capture);
  capture->invalidated |= unjoined;
  close_capture(capture);
  if (graph != nullptr) *graph = capture->invalidated ? nullptr : capture->graph;
  if (unjoined)
    throw Violation("a stream that forked has not been joined", CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  require_valid(*capture);
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  const Stream& stream = stream_on_any_device(handle);
  if (capture_that_blocks(stream) != nullptr) return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
  *status = stream.capture == nullptr     ? CU_STREAM_CAPTURE_STATUS_NONE
            : stream.capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                          : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id,
                                CUgraph* graph, const CUgraphNode** nodes,
                                const CUgraphEdgeData** edges, std::size_t* count) {
  static constexpr std::array<CUgraphEdgeData, 64> plain_edges{};
  require(status != nullptr && (edges == nullptr || nodes != nullptr), "an answer has no place");
  const CUresult result = emulator::cuStreamIsCapturing(handle, status);
  if (result != CUDA_SUCCESS || *status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return result;
  const Stream& stream = stream_of(handle);
  require(stream.frontier.size() <= plain_edges.size(), "the emulator has too few edges");
  if (id != nullptr) *id = stream.capture->id;
  if (graph != nullptr) *graph = stream.capture->graph;
  if (nodes != nullptr) *nodes = stream.frontier.data();
  if (edges != nullptr) *edges = plain_edges.data();
  if (count != nullptr) *count = stream.frontier.size();
  return CUDA_SUCCESS;
}

CUresult cuStreamUpdateCaptureDependencies(CUstream handle, CUgraphNode* nodes,
                                           const CUgraphEdgeData* edges, std::size_t count,
                                           unsigned flags) {
  Stream& stream = stream_of(handle);
  if (stream.capture == nullptr)
    throw Violation("the stream is not capturing", CUDA_ERROR_ILLEGAL_STATE);
  require_valid(*stream.capture);
  require(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES, "unknown flags");
  const auto given = graph_of(stream.capture->graph).dependencies(nodes, edges, count);
  std::erase_if(stream.frontier, [&](CUgraphNode node) {
    return flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES || std::ranges::count(given, node) > 0;
  });
  stream.frontier.insert(stream.frontier.end(), given.begin(), given.end());
  return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  require_capture_mode(*mode);
  std::swap(*mode, thread_capture_mode);
  return CUDA_SUCCESS;
}

}  // namespace

void record_in_capture(Stream& stream, Work work) {
  Capture& capture = *stream.capture;
  capture.invalidated |=
      work.kind == WorkKind::routine && state().graph_fault == GraphFault::routines_break_captures;
  require_valid(capture);
  try {
    stream.frontier = {add_node(capture.graph, stream.frontier, std::move(work))};
  } catch (const Violation& violation) {
    break_capture(capture, violation.what());
  }
}

void break_capture(Capture& capture, const std::string& why, CUresult status) {
  capture.invalidated = true;
  throw Violation(why, status);
}

void require_valid(const Capture& capture) {
  if (capture.invalidated) throw Refusal(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

void require_not_capturing(const Stream& stream) {
  if (stream.capture != nullptr) break_capture(*stream.capture, "the stream is capturing");
  if (Capture* const capture = capture_that_blocks(stream)) {
    break_capture(*capture, "the legacy stream would wait for one that is capturing",
                  CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  }
}

void require_no_capture_on(int device) {
  for (const auto& capture : captures().ongoing) {
    for (const Stream* stream : capture->streams) {
      if (stream->device == device) break_capture(*capture, "a stream of the context is capturing");
    }
  }
}

void require_unsafe_calls_allowed() {
  for (const auto& capture : captures().ongoing) {
    if (prohibits_unsafe_calls(*capture))
      break_capture(*capture, "it is unsafe during a capture, in this capture mode");
  }
}

Exports capture_exports() {
  return {SPARSEFUSE_EMULATED(cuStreamBeginCapture),
          SPARSEFUSE_EMULATED(cuStreamBeginCaptureToGraph),
          SPARSEFUSE_EMULATED(cuStreamEndCapture),
          SPARSEFUSE_EMULATED(cuStreamIsCapturing),
          SPARSEFUSE_EMULATED(cuStreamGetCaptureInfo),
          SPARSEFUSE_EMULATED(cuStreamUpdateCaptureDependencies),
          SPARSEFUSE_EMULATED(cuThreadExchangeStreamCaptureMode)};
}

}  // namespace sparsefuse_test::emulator
