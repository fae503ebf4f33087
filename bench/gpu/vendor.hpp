// Checked, owning wrappers of what the probes and the race use from the CUDA runtime and libraries.
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cusparse.h>
#include <nvrtc.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <utility>
#include <vector>

namespace bundle {

/// Every CUDA library reports success as 0.
void check_status(int status, const char* call);
#define CHECKED(call) ::bundle::check_status(static_cast<int>(call), #call)

inline constexpr float one = 1, zero = 0;

std::shared_ptr<void> device_bytes(std::size_t count);

template <class T>
std::vector<T> download(const T* address, std::size_t count) {
  std::vector<T> values(count);
  CHECKED(cudaMemcpy(values.data(), address, count * sizeof(T), cudaMemcpyDeviceToHost));
  return values;
}

/// Memory from `cudaMalloc`, which copies share.
template <class T>
class DeviceArray {
 public:
  explicit DeviceArray(const std::vector<T>& values)
      : size_(values.size()), memory_(device_bytes(size_ * sizeof(T))) {
    CHECKED(cudaMemcpy(memory_.get(), static_cast<const void*>(values.data()), size_ * sizeof(T),
                       cudaMemcpyHostToDevice));
  }

  DeviceArray(std::size_t size, std::shared_ptr<void> memory)
      : size_(size), memory_(std::move(memory)) {}

  static DeviceArray uninitialized(std::size_t size) {
    return {size, device_bytes(size * sizeof(T))};
  }

  T* data() const { return static_cast<T*>(memory_.get()); }
  std::size_t size() const { return size_; }
  std::vector<T> read() const { return download(data(), size_); }

 private:
  std::size_t size_;
  std::shared_ptr<void> memory_;
};

/// By NVRTC, so that the host needs no nvcc.
std::vector<char> cubin_of(const std::filesystem::path& source);

/// The kernels of one source file.
class Kernels {
 public:
  explicit Kernels(const std::filesystem::path& source);

  /// On the default stream. The arguments must have exactly the parameters' types.
  template <class... Arguments>
  void launch(const char* name, unsigned blocks, unsigned threads, Arguments... arguments) const {
    std::array<void*, sizeof...(Arguments)> addresses{static_cast<void*>(&arguments)...};
    launch_with(name, blocks, threads, addresses.data());
  }

 private:
  void launch_with(const char* name, unsigned blocks, unsigned threads, void** arguments) const;

  cudaLibrary_t library_ = nullptr;
};

// Each is made once, and works on the default stream.
cusparseHandle_t sparse_handle();
cublasHandle_t blas_handle();

using SparseDescriptor = std::shared_ptr<cusparseSpMatDescr>;
using DenseDescriptor = std::shared_ptr<cusparseDnMatDescr>;

SparseDescriptor describe_csr(std::int64_t rows, std::int64_t cols,
                              const DeviceArray<std::int32_t>& offsets,
                              const DeviceArray<std::int32_t>& indices, float* values);
DenseDescriptor describe_dense(std::int64_t rows, std::int64_t cols, std::int64_t leading,
                               float* values, cusparseOrder_t order = CUSPARSE_ORDER_ROW);

/// `C = A * op(B)`, with its workspace and preprocessing. `A` must serve no other routine.
class Spmm {
 public:
  Spmm(SparseDescriptor A, cusparseOperation_t on_B, DenseDescriptor B, DenseDescriptor C,
       cusparseSpMMAlg_t algorithm);
  void operator()() const;

 private:
  template <class Routine, class Last>
  cusparseStatus_t call(Routine routine, Last last) const;

  SparseDescriptor A_;
  cusparseOperation_t on_B_;
  DenseDescriptor B_, C_;
  cusparseSpMMAlg_t algorithm_;
  std::shared_ptr<void> workspace_;
};

/// `C = scale * A * B^T` at the entries of `C`, likewise.
class Sddmm {
 public:
  Sddmm(float scale, DenseDescriptor A, DenseDescriptor B, SparseDescriptor C);
  void operator()() const;

 private:
  template <class Routine, class Last>
  cusparseStatus_t call(Routine routine, Last last) const;

  float scale_;
  DenseDescriptor A_, B_;
  SparseDescriptor C_;
  std::shared_ptr<void> workspace_;
};

cudaDeviceProp card();

}  // namespace bundle
