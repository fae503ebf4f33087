// The emulated driver's devices and contexts.
#include "emulator/contexts.hpp"

#include <unistd.h>

#include <array>

#include "emulator/exports.hpp"

namespace sparsefuse_test::emulator {
namespace {

struct PrimaryContext {
  CUcontext handle = nullptr;
  long retained = 0;
};

struct Contexts {
  pid_t initialized_in = 0;
  std::map<int, PrimaryContext> primary;
  Registry<CUcontext, int> devices;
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
    SPARSEFUSE_NAMED(CUDA_ERROR_ILLEGAL_STATE)
    SPARSEFUSE_NAMED(CUDA_ERROR_NOT_READY)
    SPARSEFUSE_NAMED(CUDA_ERROR_NOT_PERMITTED)
    SPARSEFUSE_NAMED(CUDA_ERROR_NOT_SUPPORTED)
    SPARSEFUSE_NAMED(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
    SPARSEFUSE_NAMED(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
    SPARSEFUSE_NAMED(CUDA_ERROR_STREAM_CAPTURE_MERGE)
    SPARSEFUSE_NAMED(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED)
    SPARSEFUSE_NAMED(CUDA_ERROR_STREAM_CAPTURE_UNJOINED)
    SPARSEFUSE_NAMED(CUDA_ERROR_STREAM_CAPTURE_ISOLATION)
    SPARSEFUSE_NAMED(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
    SPARSEFUSE_NAMED(CUDA_ERROR_CAPTURED_EVENT)
    SPARSEFUSE_NAMED(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD)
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

/// Every process finds the same cards.
CUresult cuDeviceGetUuid(CUuuid* identity, CUdevice device) {
  if (!device_exists(device)) return CUDA_ERROR_INVALID_DEVICE;
  *identity = {};
  identity->bytes[15] = static_cast<char>(device);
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

}  // namespace

int current_device() {
  if (const std::optional<int> working = state().working_device) return *working;
  if (context_stack.depth == 0) throw Violation("no current context", CUDA_ERROR_INVALID_CONTEXT);
  return device_of(context_stack.pushed[context_stack.depth - 1]);
}

void require_current(int device, const char* what) {
  if (device == current_device()) return;
  throw Violation(fmt::format("{} belongs to device {}, but the context of device {} is current",
                              what, device, current_device()),
                  CUDA_ERROR_INVALID_CONTEXT);
}

int device_of(CUcontext context) { return contexts().devices.at(context, "the context"); }

CUcontext primary_context(int device) { return contexts().primary[device].handle; }

Exports context_exports() {
  return {{"cuGetErrorName", reinterpret_cast<void*>(&cuGetErrorName)},
          SPARSEFUSE_EMULATED(cuInit),
          SPARSEFUSE_EMULATED(cuDriverGetVersion),
          SPARSEFUSE_EMULATED(cuDeviceGetCount),
          SPARSEFUSE_EMULATED(cuDeviceGet),
          SPARSEFUSE_EMULATED(cuDeviceGetUuid),
          SPARSEFUSE_EMULATED(cuDeviceGetAttribute),
          SPARSEFUSE_EMULATED(cuDevicePrimaryCtxRetain),
          SPARSEFUSE_EMULATED(cuDevicePrimaryCtxRelease),
          SPARSEFUSE_EMULATED(cuDevicePrimaryCtxGetState),
          SPARSEFUSE_EMULATED(cuCtxPushCurrent),
          SPARSEFUSE_EMULATED(cuCtxPopCurrent)};
}

}  // namespace sparsefuse_test::emulator
