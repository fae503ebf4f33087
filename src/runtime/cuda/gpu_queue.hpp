// A stream on a GPU, with the memory and the handles that work on it uses.
#pragma once

#include "runtime/backend.hpp"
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

class GpuQueue final : public Queue {
 public:
  explicit GpuQueue(const GpuContext& opened) : context(opened), stream(opened), memory(stream) {}

  Index free_memory() const override { return memory.free_bytes(); }
  std::shared_ptr<void> allocate(Index bytes, Contents contents) const override {
    return memory.allocate(bytes, contents);
  }
  void copy_from_host(void* to, const void* from, Index bytes) const override {
    memory.copy_from_host(to, from, bytes);
  }
  void copy_to_host(void* to, const void* from, Index bytes) const override {
    memory.copy_to_host(to, from, bytes);
  }
  void wait() const override { stream.wait(); }
  bool waits_after_each_step() const override { return debugs_gpu_steps(); }
  bool list_product(const Pattern& a, const Pattern& b, const IndexArray& offsets,
                    const IndexArray& columns, const MemoryLimit& limit) const override;
  std::unique_ptr<SparseFactor> sparse_factor(const FactorRequest& request) const override;
  std::unique_ptr<BoundStep> bind(const StepContext& step) const override;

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
  const GpuStream stream;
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
