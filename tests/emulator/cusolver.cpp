// The emulated cuSOLVER: dense Cholesky and LU.
#include "emulator/dense_factors.hpp"
#include "emulator/exports.hpp"
#include "emulator/solver_problem.hpp"

namespace sparsefuse_test::emulator {
namespace {

/// Calls `factor` with the square matrix in its own type, and stores what that returns.
template <class Factor>
cusolverStatus_t factor_one(void* a, cudaDataType type, std::int64_t n, std::int64_t lda,
                            Bytes workspace, int* info, const Factor& factor) {
  const auto run = [&](const auto& matrix) {
    require_apart({matrix.bytes, workspace, device_array(info, 1, "info")});
    const DeviceAccess access;
    *info = factor(matrix);
  };
  if (type == CUDA_R_32F) {
    run(DeviceMatrix<float>(static_cast<float*>(a), n, n, lda, "A"));
  } else {
    run(DeviceMatrix<double>(static_cast<double*>(a), n, n, lda, "A"));
  }
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnXpotrf_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                             cublasFillMode_t triangle, std::int64_t n,
                                             cudaDataType type, const void* /*a*/, std::int64_t lda,
                                             cudaDataType compute_type, std::size_t* on_device,
                                             std::size_t* on_host) {
  require_triangle(triangle);
  return SolverProblem(handle, params, n, type, lda, compute_type).answer(on_device, on_host);
}

cusolverStatus_t cusolverDnXpotrf(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                  cublasFillMode_t triangle, std::int64_t n, cudaDataType type,
                                  void* a, std::int64_t lda, cudaDataType compute_type,
                                  void* device, std::size_t device_size, void* host,
                                  std::size_t host_size, int* info) {
  require_triangle(triangle);
  const SolverProblem problem(handle, params, n, type, lda, compute_type);
  const Bytes workspace = problem.use_workspaces(a, device, device_size, host, host_size);
  return factor_one(a, type, n, lda, workspace, info,
                    [&](const auto& matrix) { return factor_cholesky(matrix, triangle, false); });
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
  const Bytes workspace = problem.use_workspaces(a, device, device_size, host, host_size);
  const Bytes swaps = device_array(pivots, n, "the pivots");
  return factor_one(a, type, n, lda, workspace, info, [&](const auto& matrix) {
    require_apart({matrix.bytes, workspace, swaps});
    return factor_lu(matrix, pivots);
  });
}

template <class T>
cusolverStatus_t batched_potrf(cusolverDnHandle_t handle, cublasFillMode_t triangle, int n, T** a,
                               int lda, int* infos, int count) {
  solver_handles().at(handle, "the handle").require_ready();
  require_triangle(triangle);
  const std::vector<T*> matrices = batch_pointers(a, count, "the array of A");
  const Bytes all_infos = device_array(infos, count, "info");
  const DeviceAccess access;
  for (int k = 0; k < count; ++k) {
    const DeviceMatrix<T> matrix(matrices[k], n, n, lda, "A");
    require_apart({matrix.bytes, all_infos});
    infos[k] = factor_cholesky(matrix, triangle, true);
  }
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
