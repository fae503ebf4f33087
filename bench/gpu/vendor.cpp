#include "vendor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <string>
#include <utility>

namespace bundle {

void check_status(int status, const char* call) {
  if (status != 0) throw std::runtime_error(fmt::format("{} gave status {}", call, status));
}

std::shared_ptr<void> device_bytes(std::size_t count) {
  void* address = nullptr;
  CHECKED(cudaMalloc(&address, std::max<std::size_t>(count, 1)));
  return {address, cudaFree};
}

cudaDeviceProp card() {
  cudaDeviceProp properties{};
  CHECKED(cudaGetDeviceProperties(&properties, 0));
  return properties;
}

std::vector<char> cubin_of(const std::filesystem::path& source) {
  std::ifstream file(source);
  if (!file) throw std::runtime_error("cannot read " + source.string());
  const std::string text(std::istreambuf_iterator<char>(file), {});

  nvrtcProgram program = nullptr;
  CHECKED(nvrtcCreateProgram(&program, text.c_str(), source.c_str(), 0, nullptr, nullptr));
  const std::string architecture = fmt::format("-arch=sm_{}{}", card().major, card().minor);
  const std::array options{architecture.c_str(), "-std=c++20", "-default-device"};
  std::size_t size = 0;
  if (nvrtcCompileProgram(program, options.size(), options.data()) != NVRTC_SUCCESS) {
    CHECKED(nvrtcGetProgramLogSize(program, &size));
    std::string log(size, '\0');
    CHECKED(nvrtcGetProgramLog(program, log.data()));
    throw std::runtime_error(log);
  }
  CHECKED(nvrtcGetCUBINSize(program, &size));
  std::vector<char> cubin(size);
  CHECKED(nvrtcGetCUBIN(program, cubin.data()));
  CHECKED(nvrtcDestroyProgram(&program));
  return cubin;
}

Kernels::Kernels(const std::filesystem::path& source) {
  const std::vector<char> cubin = cubin_of(source);
  CHECKED(cudaLibraryLoadData(&library_, cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
}

void Kernels::launch_with(const char* name, unsigned blocks, unsigned threads,
                          void** arguments) const {
  if (blocks == 0) return;
  cudaKernel_t kernel = nullptr;
  CHECKED(cudaLibraryGetKernel(&kernel, library_, name));
  CHECKED(cudaLaunchKernel(kernel, dim3(blocks), dim3(threads), arguments, 0, nullptr));
}

cusparseHandle_t sparse_handle() {
  static cusparseHandle_t handle = nullptr;
  if (handle == nullptr) CHECKED(cusparseCreate(&handle));
  return handle;
}

cublasHandle_t blas_handle() {
  static cublasHandle_t handle = nullptr;
  if (handle == nullptr) CHECKED(cublasCreate(&handle));
  return handle;
}

SparseDescriptor describe_csr(std::int64_t rows, std::int64_t cols,
                              const DeviceArray<std::int32_t>& offsets,
                              const DeviceArray<std::int32_t>& indices, float* values) {
  cusparseSpMatDescr_t descriptor = nullptr;
  CHECKED(cusparseCreateCsr(&descriptor, rows, cols, static_cast<std::int64_t>(indices.size()),
                            offsets.data(), indices.data(), values, CUSPARSE_INDEX_32I,
                            CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
  return {descriptor, cusparseDestroySpMat};
}

DenseDescriptor describe_dense(std::int64_t rows, std::int64_t cols, std::int64_t leading,
                               float* values, cusparseOrder_t order) {
  cusparseDnMatDescr_t descriptor = nullptr;
  CHECKED(cusparseCreateDnMat(&descriptor, rows, cols, leading, values, CUDA_R_32F, order));
  return {descriptor, cusparseDestroyDnMat};
}

template <class Routine, class Last>
cusparseStatus_t Spmm::call(Routine routine, Last last) const {
  return routine(sparse_handle(), CUSPARSE_OPERATION_NON_TRANSPOSE, on_B_, &one, A_.get(), B_.get(),
                 &zero, C_.get(), CUDA_R_32F, algorithm_, last);
}

Spmm::Spmm(SparseDescriptor A, cusparseOperation_t on_B, DenseDescriptor B, DenseDescriptor C,
           cusparseSpMMAlg_t algorithm)
    : A_(std::move(A)), on_B_(on_B), B_(std::move(B)), C_(std::move(C)), algorithm_(algorithm) {
  std::size_t bytes = 0;
  CHECKED(call(cusparseSpMM_bufferSize, &bytes));
  workspace_ = device_bytes(bytes);
  CHECKED(call(cusparseSpMM_preprocess, workspace_.get()));
}

void Spmm::operator()() const { CHECKED(call(cusparseSpMM, workspace_.get())); }

template <class Routine, class Last>
cusparseStatus_t Sddmm::call(Routine routine, Last last) const {
  return routine(sparse_handle(), CUSPARSE_OPERATION_NON_TRANSPOSE, CUSPARSE_OPERATION_TRANSPOSE,
                 &scale_, A_.get(), B_.get(), &zero, C_.get(), CUDA_R_32F,
                 CUSPARSE_SDDMM_ALG_DEFAULT, last);
}

Sddmm::Sddmm(float scale, DenseDescriptor A, DenseDescriptor B, SparseDescriptor C)
    : scale_(scale), A_(std::move(A)), B_(std::move(B)), C_(std::move(C)) {
  std::size_t bytes = 0;
  CHECKED(call(cusparseSDDMM_bufferSize, &bytes));
  workspace_ = device_bytes(bytes);
  CHECKED(call(cusparseSDDMM_preprocess, workspace_.get()));
}

void Sddmm::operator()() const { CHECKED(call(cusparseSDDMM, workspace_.get())); }

}  // namespace bundle
