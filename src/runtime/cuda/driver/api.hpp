// The driver and the CUDA libraries, each loaded on first use into a table of checked calls.
#pragma once

#include <cublas_v2.h>
#include <cuda.h>
#include <cusolverDn.h>
#include <cusparse.h>
#include <nvrtc.h>

#include <cstdint>
#include <string>

namespace dsl::detail::cuda_api {

enum class Library : std::uint8_t { driver, nvrtc, cusparse, cublas, cusolver, cudss, nccl };

/// Where functions come from. Tests put an emulator in place of the installed libraries.
class SymbolSource {
 public:
  virtual ~SymbolSource() = default;

  /// Returns why the library cannot be opened, or "" if it is open.
  virtual std::string open(Library library) = 0;
  /// Null if the open library has no such symbol. Names are as the headers' macros expand them.
  virtual void* find(Library library, const char* symbol) = 0;
  /// Tells builds of an open library apart, for the kernel cache.
  virtual std::string identity(Library library) = 0;
};

SymbolSource& installed_libraries();

/// Affects the libraries that are not loaded yet. The source must never be destroyed.
void use_symbol_source(SymbolSource& source);

std::string identity_of(Library library);

/// Whether this process was forked from one that had started the driver, and so may not call it.
bool driver_is_inherited();
/// Throws a `DeviceError` if so.
void refuse_an_inherited_driver();

// Each throws a `DeviceError` that names the call, unless the status is success.
void check(CUresult status, const char* call);
void check(nvrtcResult status, const char* call);
void check(cusparseStatus_t status, const char* call);
void check(cublasStatus_t status, const char* call);
void check(cusolverStatus_t status, const char* call);

template <class Signature>
struct Call;

/// A function whose status cannot be forgotten.
template <class Status, class... Parameters>
struct Call<Status(Parameters...)> {
  void operator()(Parameters... arguments) const { check(unchecked(arguments...), name); }

  const char* name = nullptr;
  /// For a status that is expected, or for a destructor.
  Status (*unchecked)(Parameters...) = nullptr;
};

// clang-format off
#define SPARSEFUSE_DRIVER_CALLS(X)                                                                 \
  X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) X(cuDeviceGetCount) X(cuDeviceGet)             \
  X(cuDeviceGetAttribute) X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease)                 \
  X(cuDevicePrimaryCtxGetState) X(cuCtxPushCurrent) X(cuCtxPopCurrent) X(cuCtxSynchronize)         \
  X(cuDeviceCanAccessPeer) X(cuCtxEnablePeerAccess) X(cuDeviceGetUuid)                             \
  X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize) X(cuStreamWaitEvent)                 \
  X(cuStreamGetCtx) X(cuStreamIsCapturing)                                                         \
  X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventQuery) X(cuEventSynchronize)        \
  X(cuStreamBeginCaptureToGraph) X(cuStreamEndCapture) X(cuStreamGetCaptureInfo)                   \
  X(cuThreadExchangeStreamCaptureMode) X(cuLaunchHostFunc)                                         \
  X(cuGraphCreate) X(cuGraphDestroy) X(cuGraphAddNode) X(cuGraphConditionalHandleCreate)           \
  X(cuGraphInstantiate) X(cuGraphExecDestroy) X(cuGraphExecKernelNodeSetParams) X(cuGraphLaunch)   \
  X(cuUserObjectCreate) X(cuUserObjectRelease) X(cuGraphRetainUserObject)                          \
  X(cuMemHostAlloc) X(cuMemFreeHost) X(cuMemcpyDtoDAsync) X(cuMemcpyPeerAsync)                     \
  X(cuMemGetInfo) X(cuMemAlloc) X(cuMemFree) X(cuPointerGetAttribute)                              \
  X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) X(cuMemsetD8Async) X(cuMemsetD2D8Async)                \
  X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuLaunchKernel)

#define SPARSEFUSE_NVRTC_CALLS(X)                                                                  \
  X(nvrtcVersion) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs) X(nvrtcCreateProgram)     \
  X(nvrtcDestroyProgram) X(nvrtcCompileProgram) X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog)    \
  X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) X(nvrtcGetPTXSize) X(nvrtcGetPTX)

#define SPARSEFUSE_CUSPARSE_CALLS(X)                                                               \
  X(cusparseCreate) X(cusparseSetStream) X(cusparseCreateCsr)                                      \
  X(cusparseSpMatSetValues) X(cusparseDnMatSetValues) X(cusparseDnVecSetValues)                    \
  X(cusparseDestroySpMat) X(cusparseCreateDnMat) X(cusparseDestroyDnMat) X(cusparseCreateDnVec)    \
  X(cusparseDestroyDnVec) X(cusparseSDDMM_bufferSize) X(cusparseSDDMM_preprocess) X(cusparseSDDMM) \
  X(cusparseSpMM_bufferSize) X(cusparseSpMM_preprocess) X(cusparseSpMM) X(cusparseSpMV_bufferSize) \
  X(cusparseSpMV_preprocess) X(cusparseSpMV) X(cusparseSpGEMM_createDescr)                         \
  X(cusparseSpGEMM_destroyDescr) X(cusparseSpGEMM_workEstimation) X(cusparseSpGEMM_estimateMemory) \
  X(cusparseSpGEMM_compute) X(cusparseSpGEMM_copy) X(cusparseSpMatGetSize)                         \
  X(cusparseCsrSetPointers) X(cusparseSpMatSetAttribute) X(cusparseSpSM_createDescr)               \
  X(cusparseSpSM_destroyDescr) X(cusparseSpSM_bufferSize) X(cusparseSpSM_analysis)                 \
  X(cusparseSpSM_updateMatrix) X(cusparseSpSM_solve) X(cusparseCsr2cscEx2_bufferSize)              \
  X(cusparseCsr2cscEx2)

#define SPARSEFUSE_CUBLAS_CALLS(X)                                                                 \
  X(cublasCreate) X(cublasSetStream) X(cublasSgemm) X(cublasDgemm)                                 \
  X(cublasSetWorkspace)                                                                            \
  X(cublasSgemmStridedBatched) X(cublasDgemmStridedBatched) X(cublasStrsm) X(cublasDtrsm)          \
  X(cublasStrsmBatched) X(cublasDtrsmBatched) X(cublasSgetrfBatched) X(cublasDgetrfBatched)

#define SPARSEFUSE_CUSOLVER_CALLS(X)                                                               \
  X(cusolverDnCreate) X(cusolverDnSetStream) X(cusolverDnCreateParams)                             \
  X(cusolverDnXpotrf_bufferSize) X(cusolverDnXpotrf) X(cusolverDnXgetrf_bufferSize)                \
  X(cusolverDnXgetrf) X(cusolverDnSpotrfBatched) X(cusolverDnDpotrfBatched)                        \
  X(cusolverDnSgeqrf_bufferSize) X(cusolverDnSgeqrf)                                               \
  X(cusolverDnDgeqrf_bufferSize) X(cusolverDnDgeqrf)                                               \
  X(cusolverDnSorgqr_bufferSize) X(cusolverDnSorgqr)                                               \
  X(cusolverDnDorgqr_bufferSize) X(cusolverDnDorgqr)                                               \
  X(cusolverDnSsyevd_bufferSize) X(cusolverDnSsyevd)                                               \
  X(cusolverDnDsyevd_bufferSize) X(cusolverDnDsyevd)                                               \
  X(cusolverDnSgesvd_bufferSize) X(cusolverDnSgesvd)                                               \
  X(cusolverDnDgesvd_bufferSize) X(cusolverDnDgesvd)                                               \
  X(cusolverDnXsyevBatched_bufferSize) X(cusolverDnXsyevBatched)
// clang-format on

// `#function` is the name that the manuals use, and `function` may expand to a versioned one.
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member of that name
#define SPARSEFUSE_CALL(function) Call<decltype(::function)> function = {#function};

struct Driver {
  SPARSEFUSE_DRIVER_CALLS(SPARSEFUSE_CALL)
};
struct Nvrtc {
  SPARSEFUSE_NVRTC_CALLS(SPARSEFUSE_CALL)
};
struct Cusparse {
  SPARSEFUSE_CUSPARSE_CALLS(SPARSEFUSE_CALL)
};
struct Cublas {
  SPARSEFUSE_CUBLAS_CALLS(SPARSEFUSE_CALL)
};
struct Cusolver {
  SPARSEFUSE_CUSOLVER_CALLS(SPARSEFUSE_CALL)
};

#undef SPARSEFUSE_CALL

// Each throws a `DeviceError` that says what is missing, and tries again on the next call.
// The driver comes initialized, and no older than the CUDA major version of the headers.
const Driver& driver();
const Nvrtc& nvrtc();
const Cusparse& cusparse();
const Cublas& cublas();
const Cusolver& cusolver();

}  // namespace dsl::detail::cuda_api
