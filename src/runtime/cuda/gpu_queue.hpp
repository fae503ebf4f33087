// A stream on a GPU, with the memory and the handles that work on it uses.
#pragma once

#include <optional>

#include "runtime/backend.hpp"
#include "runtime/cuda/driver/device_memory.hpp"
#include "runtime/cuda/graphs/gpu_steering.hpp"
#include "runtime/cuda/patterns/gpu_patterns.hpp"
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

  Device device() const override { return cuda(context.ordinal()); }
  Index free_memory() const override { return memory.free_bytes(); }
  std::shared_ptr<void> allocate(Index bytes, Contents contents) const override {
    return memory.allocate(bytes, contents);
  }
  void copy_from_host(void* to, const void* from, Index bytes) const override {
    memory.copy_from_host(to, from, bytes);
  }
  using Queue::copy_on_device, Queue::copy_to_host;
  void copy_to_host(std::span<const Copy> copies) const override { memory.copy_to_host(copies); }
  void copy_on_device(const Copy& copy, const Queue& source) const override {
    memory.copy_on_device(copy, static_cast<const GpuQueue&>(source).memory);
  }
  void wait() const override { stream.wait(); }
  bool waits_after_each_step() const override { return debugs_gpu_steps(); }
  const DevicePatterns* patterns() const override { return &patterns_; }
  const GpuSteering* steering() const override { return &steering_; }
  const DeviceTensors* tensors() const override;
  std::unique_ptr<SparseFactor> sparse_factor(const FactorRequest& request) const override;
  std::unique_ptr<BoundStep> bind(const StepContext& step) const override;

  // Each calls `work(calls, handle)` in its turn on the stream. A handle serves one thread at a
  // time.

  template <class Work>
  void with_cusparse(const Work& work) const {
    const auto lock = hold(Lock::gpu_handles);
    stream.submit([&](CUstream on) { work(cuda_api::cusparse(), cusparse_handle(on)); });
  }

  template <class Work>
  void with_cublas(const Work& work) const {
    const auto lock = hold(Lock::gpu_handles);
    stream.submit([&](CUstream on) { work(cuda_api::cublas(), cublas_handle(on)); });
  }

  template <class Work>
  void with_cusolver(const Work& work) const {
    const auto lock = hold(Lock::gpu_handles);
    stream.submit([&](CUstream on) { work(cuda_api::cusolver(), cusolver_handles(on)); });
  }

  const GpuContext& context;
  const GpuStream stream;
  const DeviceMemory memory;

 private:
  /// It is our own, so nobody else's stream or math mode, such as TF32, is set on it.
  template <class Handle>
  struct VendorHandle {
    template <class Create, class SetStream>
    Handle on(CUstream wanted, const Create& create, const SetStream& set_stream);

    Handle handle = nullptr;
    std::optional<CUstream> stream;
  };

  cusparseHandle_t cusparse_handle(CUstream on) const;
  cublasHandle_t cublas_handle(CUstream on) const;
  CusolverHandles cusolver_handles(CUstream on) const;

  GpuSteering steering_{*this};
  GpuPatterns patterns_{*this};
  mutable VendorHandle<cusparseHandle_t> cusparse_;
  mutable VendorHandle<cublasHandle_t> cublas_;
  mutable VendorHandle<cusolverDnHandle_t> cusolver_;
  mutable cusolverDnParams_t cusolver_params_ = nullptr;
  mutable std::shared_ptr<void> cublas_workspace_;
};

}  // namespace dsl::detail
