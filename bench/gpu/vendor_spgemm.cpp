#include "vendor_spgemm.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace bundle {
namespace {

constexpr float chunk_fraction = 0.2F;

template <class T>
constexpr cudaDataType value_type = sizeof(T) == 8 ? CUDA_R_64F : CUDA_R_32F;

template <class T, class I>
SparseDescriptor describe_square(std::int64_t n, std::size_t entries, I* offsets, I* cols,
                                 T* values) {
  const cusparseIndexType_t width = sizeof(I) == 8 ? CUSPARSE_INDEX_64I : CUSPARSE_INDEX_32I;
  cusparseSpMatDescr_t descriptor = nullptr;
  CHECKED(cusparseCreateCsr(&descriptor, n, n, static_cast<std::int64_t>(entries), offsets, cols,
                            values, width, width, CUSPARSE_INDEX_BASE_ZERO, value_type<T>));
  return {descriptor, cusparseDestroySpMat};
}

template <class T, class I>
SparseDescriptor describe_square(const DeviceCsr<T, I>& matrix) {
  return describe_square(matrix.n, matrix.cols.size(), matrix.offsets.data(), matrix.cols.data(),
                         matrix.values.data());
}

/// From a pool that keeps its memory, as ours does, so that a race does not time `cudaMalloc`.
std::shared_ptr<void> pooled_bytes(std::size_t count) {
  cudaMemPool_t pool = nullptr;
  std::uint64_t keep_all = UINT64_MAX;
  CHECKED(cudaDeviceGetDefaultMemPool(&pool, 0));
  CHECKED(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all));
  void* address = nullptr;
  CHECKED(cudaMallocAsync(&address, std::max<std::size_t>(count, 1), nullptr));
  return {address, [](void* block) { cudaFreeAsync(block, nullptr); }};
}

template <class T>
DeviceArray<T> pooled_array(std::size_t size) {
  return {size, pooled_bytes(size * sizeof(T))};
}

std::shared_ptr<cusparseSpGEMMDescr> describe_product() {
  cusparseSpGEMMDescr_t descriptor = nullptr;
  CHECKED(cusparseSpGEMM_createDescr(&descriptor));
  return {descriptor, cusparseSpGEMM_destroyDescr};
}

}  // namespace

template <class T, class I>
DeviceCsr<T, I> spgemm(const DeviceCsr<T, I>& A, const DeviceCsr<T, I>& B,
                       cusparseSpGEMMAlg_t algorithm) {
  const auto offsets = pooled_array<I>(A.offsets.size());
  const SparseDescriptor a = describe_square(A), b = describe_square(B),
                         c = describe_square<T, I>(A.n, 0, offsets.data(), nullptr, nullptr);
  const auto product = describe_product();
  const T alpha = 1, beta = 0;
  const auto call = [&](auto routine, auto... rest) {
    return routine(sparse_handle(), CUSPARSE_OPERATION_NON_TRANSPOSE,
                   CUSPARSE_OPERATION_NON_TRANSPOSE, &alpha, a.get(), b.get(), &beta, c.get(),
                   value_type<T>, algorithm, product.get(), rest...);
  };

  std::size_t size1 = 0, size2 = 0, size3 = 0;
  CHECKED(call(cusparseSpGEMM_workEstimation, &size1, nullptr));
  const auto buffer1 = pooled_bytes(size1);
  CHECKED(call(cusparseSpGEMM_workEstimation, &size1, buffer1.get()));
  if (algorithm == CUSPARSE_SPGEMM_ALG1) {
    CHECKED(call(cusparseSpGEMM_compute, &size2, nullptr));
  } else {
    CHECKED(call(cusparseSpGEMM_estimateMemory, chunk_fraction, &size3, nullptr, nullptr));
    const auto buffer3 = pooled_bytes(size3);
    CHECKED(call(cusparseSpGEMM_estimateMemory, chunk_fraction, &size3, buffer3.get(), &size2));
  }
  const auto buffer2 = pooled_bytes(size2);
  CHECKED(call(cusparseSpGEMM_compute, &size2, buffer2.get()));

  std::int64_t rows = 0, cols = 0, entries = 0;
  CHECKED(cusparseSpMatGetSize(c.get(), &rows, &cols, &entries));
  DeviceCsr<T, I> C{A.n, offsets, pooled_array<I>(entries), pooled_array<T>(entries)};
  CHECKED(cusparseCsrSetPointers(c.get(), offsets.data(), C.cols.data(), C.values.data()));
  CHECKED(call(cusparseSpGEMM_copy));
  CHECKED(cudaDeviceSynchronize());
  return C;
}

template DeviceCsr<double> spgemm(const DeviceCsr<double>&, const DeviceCsr<double>&,
                                  cusparseSpGEMMAlg_t);
template DeviceCsr<float> spgemm(const DeviceCsr<float>&, const DeviceCsr<float>&,
                                 cusparseSpGEMMAlg_t);
template DeviceCsr<float, std::int64_t> spgemm(const DeviceCsr<float, std::int64_t>&,
                                               const DeviceCsr<float, std::int64_t>&,
                                               cusparseSpGEMMAlg_t);

}  // namespace bundle
