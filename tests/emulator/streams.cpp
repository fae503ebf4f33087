// The emulated driver's streams and host functions.
#include "emulator/streams.hpp"

#include <algorithm>

#include "emulator/exports.hpp"

namespace sparsefuse_test::emulator {
namespace {

struct Streams {
  Registry<CUstream, Stream> created;
  std::map<int, Stream> legacy;
  /// By the thread's number and the device.
  std::map<std::pair<int, int>, Stream> per_thread;
  int threads = 0;
};

Streams& streams() { return immortal<Streams>(); }

bool is_default_stream(CUstream handle) {
  return handle == nullptr || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
}

Stream& legacy_stream(int device) {
  return streams().legacy.try_emplace(device, Stream{device, StreamKind::legacy}).first->second;
}

Stream& per_thread_stream(int device) {
  // A thread's id may be given to a later one.
  thread_local const int thread = ++streams().threads;
  const Stream fresh{device, StreamKind::blocking};
  return streams().per_thread.try_emplace({thread, device}, fresh).first->second;
}

/// The legacy stream and the blocking ones wait for each other.
Tickets implicit_dependencies(const Stream& stream) {
  if (stream.kind == StreamKind::legacy) return pending_on(stream.device, true);
  if (stream.kind == StreamKind::non_blocking) return {stream.last};
  return {stream.last, legacy_stream(stream.device).last};
}

/// What a wait for the stream covers.
Ticket end_of(Stream& stream) {
  require_not_capturing(stream);
  require_unsafe_calls_allowed();
  const bool others_are_ahead =
      stream.kind == StreamKind::legacy &&
      std::ranges::any_of(implicit_dependencies(stream),
                          [&](Ticket ticket) { return ticket > stream.last; });
  return others_are_ahead ? submit(stream, {}) : stream.last;
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  require(flags <= CU_STREAM_NON_BLOCKING, "unknown flags");
  *stream = streams().created.add({current_device(), flags == CU_STREAM_NON_BLOCKING
                                                         ? StreamKind::non_blocking
                                                         : StreamKind::blocking});
  ++state().reusable.streams;
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  require_not_capturing(stream_of(stream));
  streams().created.remove(stream, "the stream");
  --state().reusable.streams;
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  *context = primary_context(is_default_stream(stream)
                                 ? current_device()
                                 : streams().created.at(stream, "the stream").device);
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  const Ticket end = end_of(stream_of(stream));
  ++state().traffic.waits;
  wait_for({end});
  return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream) {
  return poll(end_of(stream_of(stream))) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuCtxSynchronize() {
  require_no_capture_on(current_device());
  require_unsafe_calls_allowed();
  ++state().traffic.waits;
  wait_for(pending_on(current_device(), false));
  return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* argument) {
  require(function != nullptr, "the function is null");
  submit(stream_of(stream), {WorkKind::host_function, [=] { call_back(function, argument); },
                             Capturable::outside_conditionals});
  return CUDA_SUCCESS;
}

}  // namespace

Stream& stream_on_any_device(CUstream handle) {
  const int device = current_device();
  if (handle == CU_STREAM_PER_THREAD) return per_thread_stream(device);
  if (is_default_stream(handle)) return legacy_stream(device);
  return streams().created.at(handle, "the stream");
}

Stream& stream_of(CUstream handle) {
  Stream& stream = stream_on_any_device(handle);
  require_current(stream.device, "the stream");
  return stream;
}

Ticket submit(Stream& stream, Work work, Tickets also_after) {
  if (stream.capture != nullptr && work.capturable != Capturable::never) {
    record_in_capture(stream, std::move(work));
    return 0;
  }
  require_not_capturing(stream);
  const bool launches_kernels = work.kind == WorkKind::kernel || work.kind == WorkKind::graph;
  if (launches_kernels && state().fault == AsynchronousFault::armed)
    state().fault = AsynchronousFault::pending;
  state().traffic += work.traffic;
  for (const Ticket ticket : implicit_dependencies(stream)) also_after.push_back(ticket);
  return stream.last = enqueue(std::move(work), std::move(also_after),
                               stream.kind != StreamKind::non_blocking);
}

Exports stream_exports() {
  return {SPARSEFUSE_EMULATED(cuStreamCreate),  SPARSEFUSE_EMULATED(cuStreamDestroy),
          SPARSEFUSE_EMULATED(cuStreamGetCtx),  SPARSEFUSE_EMULATED(cuStreamSynchronize),
          SPARSEFUSE_EMULATED(cuStreamQuery),   SPARSEFUSE_EMULATED(cuCtxSynchronize),
          SPARSEFUSE_EMULATED(cuLaunchHostFunc)};
}

}  // namespace sparsefuse_test::emulator
