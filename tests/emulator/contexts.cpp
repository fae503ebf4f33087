// The emulated driver's devices, contexts and streams.
#include "emulator/contexts.hpp"

#include <unistd.h>

#include <array>
#include <cstring>

#include "emulator/device_memory.hpp"
#include "emulator/exports.hpp"

namespace sparsefuse_test::emulator {
namespace {

struct PrimaryContext {
  CUcontext handle = nullptr;
  long retained = 0;
};

/// The library's own calls take effect at once. Copies and host functions, with which tests play
/// another library, take effect as late as a GPU could: when something waits for their stream.
struct Stream {
  void finish() {
    for (const auto& work : std::exchange(queued, {})) work();
  }

  int device;
  std::vector<std::function<void()>> queued;
};

struct Contexts {
  pid_t initialized_in = 0;
  std::map<int, PrimaryContext> primary;
  Registry<CUcontext, int> devices;
  Registry<CUstream, Stream> streams;
  /// The stream on which each was last recorded.
  Registry<CUevent, CUstream> events;
};

Contexts& contexts() { return immortal<Contexts>(); }

/// Has no destructor, because static destructors still push contexts.
struct ContextStack {
  std::array<CUcontext, 64> pushed;
  std::size_t depth;
};

thread_local ContextStack context_stack;

void require_initialized() {
  if (contexts().initialized_in == getpid()) return;
  throw Violation("cuInit comes first, and does not survive a fork", CUDA_ERROR_NOT_INITIALIZED);
}

bool device_exists(int device) {
  require_initialized();
  return device >= 0 && device < state().machine.devices;
}

CUresult cuInit(unsigned flags) {
  require(flags == 0, "the flags must be 0");
  if (state().machine.stub_driver) return CUDA_ERROR_STUB_LIBRARY;
  if (state().machine.devices == 0) return CUDA_ERROR_NO_DEVICE;
  if (contexts().initialized_in == 0) contexts().initialized_in = getpid();
  return contexts().initialized_in == getpid() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDriverGetVersion(int* version) {
  if (state().machine.stub_driver) return CUDA_ERROR_STUB_LIBRARY;
  *version = state().machine.driver_version;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult status, const char** name) {
#define SPARSEFUSE_NAMED(status) \
  case status: *name = #status; return CUDA_SUCCESS;
  switch (status) {
    SPARSEFUSE_NAMED(CUDA_SUCCESS)
    SPARSEFUSE_NAMED(CUDA_ERROR_INVALID_VALUE)
    SPARSEFUSE_NAMED(CUDA_ERROR_OUT_OF_MEMORY)
    SPARSEFUSE_NAMED(CUDA_ERROR_NOT_INITIALIZED)
    SPARSEFUSE_NAMED(CUDA_ERROR_DEINITIALIZED)
    SPARSEFUSE_NAMED(CUDA_ERROR_STUB_LIBRARY)
    SPARSEFUSE_NAMED(CUDA_ERROR_NO_DEVICE)
    SPARSEFUSE_NAMED(CUDA_ERROR_INVALID_DEVICE)
    SPARSEFUSE_NAMED(CUDA_ERROR_INVALID_IMAGE)
    SPARSEFUSE_NAMED(CUDA_ERROR_INVALID_CONTEXT)
    SPARSEFUSE_NAMED(CUDA_ERROR_NO_BINARY_FOR_GPU)
    SPARSEFUSE_NAMED(CUDA_ERROR_INVALID_HANDLE)
    SPARSEFUSE_NAMED(CUDA_ERROR_NOT_FOUND)
    SPARSEFUSE_NAMED(CUDA_ERROR_ILLEGAL_ADDRESS)
    SPARSEFUSE_NAMED(CUDA_ERROR_LAUNCH_FAILED)
    SPARSEFUSE_NAMED(CUDA_ERROR_UNKNOWN)
    default: *name = nullptr; return CUDA_ERROR_INVALID_VALUE;
  }
#undef SPARSEFUSE_NAMED
}

CUresult cuDeviceGetCount(int* count) {
  require_initialized();
  *count = state().machine.devices;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  if (!device_exists(ordinal)) return CUDA_ERROR_INVALID_DEVICE;
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  if (!device_exists(device)) return CUDA_ERROR_INVALID_DEVICE;
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = state().machine.major; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = state().machine.minor; break;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = 132; break;
    default: throw Violation("the emulator does not know this attribute");
  }
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  if (!device_exists(device)) return CUDA_ERROR_INVALID_DEVICE;
  PrimaryContext& primary = contexts().primary[device];
  if (primary.retained++ == 0) primary.handle = contexts().devices.add(device);
  *context = primary.handle;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  PrimaryContext& primary = contexts().primary[device];
  if (primary.retained == 0) throw Violation("it is not retained", CUDA_ERROR_INVALID_CONTEXT);
  if (--primary.retained == 0) contexts().devices.remove(primary.handle, "the context");
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  if (!device_exists(device)) return CUDA_ERROR_INVALID_DEVICE;
  *flags = 0;
  *active = contexts().primary[device].retained > 0 ? 1 : 0;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  require_initialized();
  contexts().devices.at(context, "the context");
  require(context_stack.depth < context_stack.pushed.size(), "contexts are never popped");
  context_stack.pushed[context_stack.depth++] = context;
  ++state().live.pushed_contexts;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  if (context_stack.depth == 0) throw Violation("nothing is pushed", CUDA_ERROR_INVALID_CONTEXT);
  --context_stack.depth;
  --state().live.pushed_contexts;
  if (context != nullptr) *context = context_stack.pushed[context_stack.depth];
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  require(flags <= CU_STREAM_NON_BLOCKING, "unknown flags");
  *stream = contexts().streams.add({current_device(), {}});
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  require_stream(stream);
  contexts().streams.remove(stream, "the stream");
  return CUDA_SUCCESS;
}

Stream& created_stream(CUstream stream) {
  require_stream(stream);
  return contexts().streams.at(stream, "the stream");
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* argument) {
  created_stream(stream).queued.emplace_back([=] { function(argument); });
  return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t size, CUstream stream) {
  created_stream(stream).queued.emplace_back([=] {
    const DeviceAccess access;
    std::memcpy(std::bit_cast<void*>(to), std::bit_cast<const void*>(from), size);
  });
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  require_stream(stream);
  ++state().traffic.waits;
  if (stream != nullptr) created_stream(stream).finish();
  for (const auto& finish : std::exchange(state().unfinished, {})) finish();
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  current_device();
  *event = contexts().events.add(nullptr);
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  contexts().events.remove(event, "the event");
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  contexts().events.at(event, "the event") = stream;
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
  for (auto& [handle, stream] : contexts().streams) {
    if (handle == contexts().events.at(event, "the event")) stream.finish();
  }
  for (const auto& finish : std::exchange(state().unfinished, {})) finish();
  return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
  ++state().traffic.waits;
  return emulator::cuEventQuery(event);
}

CUresult cuStreamWaitEvent(CUstream /*stream*/, CUevent event, unsigned /*flags*/) {
  return emulator::cuEventQuery(event);
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  const bool created = std::bit_cast<std::uintptr_t>(stream) > 2;
  const int device =
      created ? contexts().streams.at(stream, "the stream").device : current_device();
  *context = contexts().primary[device].handle;
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream /*stream*/, CUstreamCaptureStatus* status) {
  *status = CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  thread_local CUstreamCaptureMode current = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::swap(*mode, current);
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  for (auto& [handle, stream] : contexts().streams) {
    if (stream.device == current_device()) stream.finish();
  }
  return emulator::cuStreamSynchronize(nullptr);
}

}  // namespace

int current_device() {
  if (context_stack.depth == 0) throw Violation("no current context", CUDA_ERROR_INVALID_CONTEXT);
  return contexts().devices.at(context_stack.pushed[context_stack.depth - 1], "the context");
}

void require_current(int device, const char* what) {
  if (device == current_device()) return;
  throw Violation(fmt::format("{} belongs to device {}, but the context of device {} is current",
                              what, device, current_device()),
                  CUDA_ERROR_INVALID_CONTEXT);
}

void require_stream(CUstream stream) {
  const int device = current_device();
  require_current(stream ? contexts().streams.at(stream, "the stream").device : device,
                  "the stream");
}

void LibraryHandle::set_stream(CUstream stream) {
  require_context();
  require_stream(stream);
  has_stream_ = true;
  stream_ = stream;
}

void LibraryHandle::require_ready() const {
  require_context();
  require(has_stream_, "the handle's stream was never set");
  require_stream(stream_);
}

Exports context_exports() {
  return {{"cuGetErrorName", reinterpret_cast<void*>(&cuGetErrorName)},
          SPARSEFUSE_EMULATED(cuInit),
          SPARSEFUSE_EMULATED(cuDriverGetVersion),
          SPARSEFUSE_EMULATED(cuDeviceGetCount),
          SPARSEFUSE_EMULATED(cuDeviceGet),
          SPARSEFUSE_EMULATED(cuDeviceGetAttribute),
          SPARSEFUSE_EMULATED(cuDevicePrimaryCtxRetain),
          SPARSEFUSE_EMULATED(cuDevicePrimaryCtxRelease),
          SPARSEFUSE_EMULATED(cuDevicePrimaryCtxGetState),
          SPARSEFUSE_EMULATED(cuCtxPushCurrent),
          SPARSEFUSE_EMULATED(cuCtxPopCurrent),
          SPARSEFUSE_EMULATED(cuCtxSynchronize),
          SPARSEFUSE_EMULATED(cuLaunchHostFunc),
          SPARSEFUSE_EMULATED(cuMemcpyAsync),
          SPARSEFUSE_EMULATED(cuEventCreate),
          SPARSEFUSE_EMULATED(cuEventDestroy),
          SPARSEFUSE_EMULATED(cuEventRecord),
          SPARSEFUSE_EMULATED(cuEventQuery),
          SPARSEFUSE_EMULATED(cuEventSynchronize),
          SPARSEFUSE_EMULATED(cuStreamWaitEvent),
          SPARSEFUSE_EMULATED(cuStreamGetCtx),
          SPARSEFUSE_EMULATED(cuStreamIsCapturing),
          SPARSEFUSE_EMULATED(cuThreadExchangeStreamCaptureMode),
          SPARSEFUSE_EMULATED(cuStreamCreate),
          SPARSEFUSE_EMULATED(cuStreamDestroy),
          SPARSEFUSE_EMULATED(cuStreamSynchronize)};
}

}  // namespace sparsefuse_test::emulator
