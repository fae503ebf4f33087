// The emulated cuSOLVER: dense Cholesky and LU.
#include "emulator/dense_factors.hpp"
#include "emulator/exports.hpp"
#include "emulator/solver_problem.hpp"

namespace sparsefuse_test::emulator {
namespace {

void note_cholesky_mode(cublasFillMode_t triangle) {
  require_triangle(triangle);
  state().upper_cholesky_seen |= triangle == CUBLAS_FILL_MODE_UPPER;
}

/// Calls `use` with the square matrix in its own type.
template <class Use>
cusolverStatus_t with_square(void* a, cudaDataType type, std::int64_t n, std::int64_t lda,
                             const Use& use) {
  if (type == CUDA_R_32F) return use(DeviceMatrix<float>(static_cast<float*>(a), n, n, lda, "A"));
  return use(DeviceMatrix<double>(static_cast<double*>(a), n, n, lda, "A"));
}

cusolverStatus_t cusolverDnXpotrf_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                             cublasFillMode_t triangle, std::int64_t n,
                                             cudaDataType type, const void* /*a*/, std::int64_t lda,
                                             cudaDataType compute_type, std::size_t* on_device,
                                             std::size_t* on_host) {
  note_cholesky_mode(triangle);
  return SolverProblem(handle, params, n, type, lda, compute_type).answer(on_device, on_host);
}

cusolverStatus_t cusolverDnXpotrf(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                  cublasFillMode_t triangle, std::int64_t n, cudaDataType type,
                                  void* a, std::int64_t lda, cudaDataType compute_type,
                                  void* device, std::size_t device_size, void* host,
                                  std::size_t host_size, int* info) {
  note_cholesky_mode(triangle);
  const SolverProblem problem(handle, params, n, type, lda, compute_type);
  return with_square(a, type, n, lda, [&](const auto& matrix) {
    return problem.launch({matrix.bytes, device_array(info, 1, "info")}, device, device_size, host,
                          host_size, [=] { *info = factor_cholesky(matrix, triangle, false); });
  });
}

cusolverStatus_t cusolverDnXgetrf_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                             std::int64_t m, std::int64_t n, cudaDataType type,
                                             const void* /*a*/, std::int64_t lda,
                                             cudaDataType compute_type, std::size_t* on_device,
                                             std::size_t* on_host) {
  require(m == n, "the emulator factors only square matrices");
  return SolverProblem(handle, params, n, type, lda, compute_type).answer(on_device, on_host);
}

cusolverStatus_t cusolverDnXgetrf(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                  std::int64_t m, std::int64_t n, cudaDataType type, void* a,
                                  std::int64_t lda, std::int64_t* pivots, cudaDataType compute_type,
                                  void* device, std::size_t device_size, void* host,
                                  std::size_t host_size, int* info) {
  require(m == n, "the emulator factors only square matrices");
  const SolverProblem problem(handle, params, n, type, lda, compute_type);
  require(std::in_range<int>(n * lda), "an offset into A overflows 32 bits");
  const Bytes swaps = device_array(pivots, n, "the pivots");
  return with_square(a, type, n, lda, [&](const auto& matrix) {
    return problem.launch({matrix.bytes, swaps, device_array(info, 1, "info")}, device, device_size,
                          host, host_size, [=] { *info = factor_lu(matrix, pivots); });
  });
}

template <class T>
cusolverStatus_t batched_potrf(cusolverDnHandle_t handle, cublasFillMode_t triangle, int n, T** a,
                               int lda, int* infos, int count) {
  note_cholesky_mode(triangle);
  const BatchPointers all_a(a, count, "the array of A");
  const Bytes all_infos = device_array(infos, count, "info");
  launch_solver(handle, {}, [=] {
    const std::vector<T*> matrices = all_a.read();
    for (int k = 0; k < count; ++k) {
      const DeviceMatrix<T> matrix(matrices[k], n, n, lda, "A");
      require_apart({matrix.bytes, all_infos});
      infos[k] = factor_cholesky(matrix, triangle, true);
    }
  });
  return CUSOLVER_STATUS_SUCCESS;
}

constexpr auto& cusolverDnSpotrfBatched = batched_potrf<float>;
constexpr auto& cusolverDnDpotrfBatched = batched_potrf<double>;

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle) {
  *handle = solver_handles().add({});
  ++state().live.handles;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle) {
  solver_handles().at(handle, "the handle").require_context();
  solver_handles().remove(handle, "the handle");
  --state().live.handles;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream) {
  solver_handles().at(handle, "the handle").set_stream(stream);
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t* params) {
  *params = solver_params().add({});
  ++state().live.handles;
  return CUSOLVER_STATUS_SUCCESS;
}

}  // namespace

Exports cusolver_exports() {
  Exports exports = {SPARSEFUSE_EMULATED(cusolverDnCreate),
                     SPARSEFUSE_EMULATED(cusolverDnDestroy),
                     SPARSEFUSE_EMULATED(cusolverDnSetStream),
                     SPARSEFUSE_EMULATED(cusolverDnCreateParams),
                     SPARSEFUSE_EMULATED(cusolverDnXpotrf_bufferSize),
                     SPARSEFUSE_EMULATED(cusolverDnXpotrf),
                     SPARSEFUSE_EMULATED(cusolverDnXgetrf_bufferSize),
                     SPARSEFUSE_EMULATED(cusolverDnXgetrf),
                     SPARSEFUSE_EMULATED(cusolverDnSpotrfBatched),
                     SPARSEFUSE_EMULATED(cusolverDnDpotrfBatched)};
  exports.merge(cusolver_decomposition_exports());
  return exports;
}

}  // namespace sparsefuse_test::emulator
