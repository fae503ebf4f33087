// All that steps share on one GPU.
#pragma once

#include "runtime/cuda/driver/context.hpp"
#include "runtime/cuda/driver/device_memory.hpp"
#include "support/locks.hpp"

namespace dsl::detail {

/// No limit is documented, but a batch that went into a grid's y or z would stop here.
inline constexpr Index most_matrices_per_call = 65535;

/// The 64-bit routines take a parameter object beside the handle.
struct CusolverHandles {
  cusolverDnHandle_t handle = nullptr;
  cusolverDnParams_t params = nullptr;
};

class Gpu {
 public:
  explicit Gpu(const GpuContext& opened) : context(opened), memory(opened) {}

  // Each calls `work(calls, handle)` in the context. A handle serves one thread at a time.

  template <class Work>
  void with_cusparse(const Work& work) const {
    const auto lock = hold(Lock::gpu_handles);
    context.within([&] { work(cuda_api::cusparse(), cusparse_handle()); });
  }

  template <class Work>
  void with_cublas(const Work& work) const {
    const auto lock = hold(Lock::gpu_handles);
    context.within([&] { work(cuda_api::cublas(), cublas_handle()); });
  }

  template <class Work>
  void with_cusolver(const Work& work) const {
    const auto lock = hold(Lock::gpu_handles);
    context.within([&] { work(cuda_api::cusolver(), cusolver_handles()); });
  }

  const GpuContext& context;
  const DeviceMemory memory;

 private:
  cusparseHandle_t cusparse_handle() const;
  cublasHandle_t cublas_handle() const;
  CusolverHandles cusolver_handles() const;

  mutable cusparseHandle_t cusparse_ = nullptr;
  mutable cublasHandle_t cublas_ = nullptr;
  mutable CusolverHandles cusolver_;
};

}  // namespace dsl::detail
