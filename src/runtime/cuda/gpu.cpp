#include "runtime/cuda/gpu.hpp"

#include "dsl/errors.hpp"

namespace dsl::detail {
namespace {

/// The handles are our own, so nobody else's stream or math mode, such as TF32, is set on them.
template <class Handle, class Create, class SetStream, class Destroy>
Handle new_handle(CUstream stream, const Create& create, const SetStream& set_stream,
                  const Destroy& destroy) {
  Handle handle = nullptr;
  create(&handle);
  try {
    set_stream(handle, stream);
  } catch (const DeviceError&) {
    destroy.unchecked(handle);
    throw;
  }
  return handle;
}

}  // namespace

cusparseHandle_t Gpu::cusparse_handle() const {
  const cuda_api::Cusparse& calls = cuda_api::cusparse();
  if (cusparse_ == nullptr) {
    cusparse_ = new_handle<cusparseHandle_t>(context.stream(), calls.cusparseCreate,
                                             calls.cusparseSetStream, calls.cusparseDestroy);
  }
  return cusparse_;
}

cublasHandle_t Gpu::cublas_handle() const {
  const cuda_api::Cublas& calls = cuda_api::cublas();
  if (cublas_ == nullptr) {
    cublas_ = new_handle<cublasHandle_t>(context.stream(), calls.cublasCreate,
                                         calls.cublasSetStream, calls.cublasDestroy);
  }
  return cublas_;
}

CusolverHandles Gpu::cusolver_handles() const {
  const cuda_api::Cusolver& calls = cuda_api::cusolver();
  if (cusolver_.handle == nullptr) {
    cusolver_.handle =
        new_handle<cusolverDnHandle_t>(context.stream(), calls.cusolverDnCreate,
                                       calls.cusolverDnSetStream, calls.cusolverDnDestroy);
  }
  if (cusolver_.params == nullptr) {
    cusolverDnParams_t params = nullptr;
    calls.cusolverDnCreateParams(&params);
    cusolver_.params = params;
  }
  return cusolver_;
}

}  // namespace dsl::detail
