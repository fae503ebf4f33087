// The emulated cuSOLVER's QR, eigenvalues and singular values. LAPACK does the arithmetic. They
// refuse what the real ones are not known to survive, and destroy what those may.
#include <cmath>
#include <vector>

#include "emulator/dense_factors.hpp"
#include "emulator/exports.hpp"
#include "emulator/solver_problem.hpp"
#include "runtime/blas_matrix.hpp"
#include "runtime/cpu/blas/lapack_decomposition_calls.hpp"

namespace sparsefuse_test::emulator {
namespace {

using dsl::detail::routine_for;

/// It differs between routines, so that the answer of one does not do for another.
enum class WorkPerColumn : std::uint8_t { geqrf = 3, orgqr = 5, syevd = 7, gesvd = 9 };

int needed_length(WorkPerColumn routine, int n) { return 64 + static_cast<int>(routine) * n; }

cusolverStatus_t answer_length(cusolverDnHandle_t handle, WorkPerColumn routine, int n,
                               int* length) {
  solver_handles().at(handle, "the handle").require_ready();
  require_host_pointer(length, "the workspace's length");
  *length = needed_length(routine, n) - (state().understates_solver_workspaces ? 1 : 0);
  return CUSOLVER_STATUS_SUCCESS;
}

template <class T>
Bytes checked_work(WorkPerColumn routine, int n, T* work, int length) {
  require(length >= needed_length(routine, n), "the workspace is short: {} numbers of {}", length,
          needed_length(routine, n));
  return device_array(work, length, "the workspace");
}

template <class T>
void require_safe_squares(const DeviceMatrix<T>& a) {
  for (int j = 0; j < a.cols; ++j) {
    for (int i = 0; i < a.rows; ++i)
      require(std::isfinite(a(i, j) * a(i, j)), "A holds {}, whose square is not finite", a(i, j));
  }
}

template <class T>
void leave_garbage_in(const DeviceMatrix<T>& a) {
  for (int j = 0; j < a.cols; ++j) fill_with_garbage(&a(0, j), a.rows * sizeof(T));
}

/// Enough for any of LAPACK's routines here.
template <class T>
struct LapackWork {
  LapackWork(int m, int n)
      : length(64 * (m + n) + 5 * std::min(m, n) * std::min(m, n)),
        numbers(length),
        integers(length) {}

  int length;
  std::vector<T> numbers;
  std::vector<int> integers;
};

template <class T>
cusolverStatus_t geqrf_length(cusolverDnHandle_t handle, int /*m*/, int n, T* /*a*/, int /*lda*/,
                              int* length) {
  return answer_length(handle, WorkPerColumn::geqrf, n, length);
}

template <class T>
cusolverStatus_t emulated_geqrf(cusolverDnHandle_t handle, int m, int n, T* a, int lda, T* taus,
                                T* work, int length, int* info) {
  const DeviceMatrix<T> matrix(a, m, n, lda, "A");
  const Bytes workspace = checked_work(WorkPerColumn::geqrf, n, work, length);
  require_apart({matrix.bytes, device_array(taus, std::min(m, n), "tau"), workspace,
                 device_array(info, 1, "info")});
  launch_solver(handle, workspace, [=] {
    require_safe_squares(matrix);
    LapackWork<T> own(m, n);
    routine_for<T>(sgeqrf_, dgeqrf_)(&m, &n, a, &lda, taus, own.numbers.data(), &own.length, info);
  });
  return CUSOLVER_STATUS_SUCCESS;
}

template <class T>
cusolverStatus_t orgqr_length(cusolverDnHandle_t handle, int /*m*/, int n, int /*k*/,
                              const T* /*a*/, int /*lda*/, const T* /*taus*/, int* length) {
  return answer_length(handle, WorkPerColumn::orgqr, n, length);
}

template <class T>
cusolverStatus_t emulated_orgqr(cusolverDnHandle_t handle, int m, int n, int k, T* a, int lda,
                                const T* taus, T* work, int length, int* info) {
  require(m >= n && n >= k && k > 0, "m, n and k are {}, {} and {}", m, n, k);
  const Bytes workspace = checked_work(WorkPerColumn::orgqr, n, work, length);
  require_apart({DeviceMatrix<T>(a, m, n, lda, "A").bytes, device_array(taus, k, "tau"), workspace,
                 device_array(info, 1, "info")});
  launch_solver(handle, workspace, [=] {
    LapackWork<T> own(m, n);
    routine_for<T>(sorgqr_, dorgqr_)(&m, &n, &k, a, &lda, taus, own.numbers.data(), &own.length,
                                     info);
  });
  return CUSOLVER_STATUS_SUCCESS;
}

/// Returns LAPACK's info.
template <class T>
int find_eigenvalues(const DeviceMatrix<T>& a, cusolverEigMode_t mode, cublasFillMode_t triangle,
                     T* values) {
  require_triangle(triangle);
  require_safe_squares(a);
  const bool vectors = mode == CUSOLVER_EIG_MODE_VECTOR;
  const int n = static_cast<int>(a.rows), lda = static_cast<int>(a.ld);
  LapackWork<T> own(n, n);
  int info = 0;
  routine_for<T>(ssyevd_, dsyevd_)(
      vectors ? "V" : "N", triangle == CUBLAS_FILL_MODE_LOWER ? "L" : "U", &n, a.first, &lda,
      values, own.numbers.data(), &own.length, own.integers.data(), &own.length, &info, 1, 1);
  if (!vectors) leave_garbage_in(a);
  return info;
}

template <class T>
cusolverStatus_t syevd_length(cusolverDnHandle_t handle, cusolverEigMode_t /*mode*/,
                              cublasFillMode_t /*triangle*/, int n, const T* /*a*/, int /*lda*/,
                              const T* /*values*/, int* length) {
  return answer_length(handle, WorkPerColumn::syevd, n, length);
}

template <class T>
cusolverStatus_t emulated_syevd(cusolverDnHandle_t handle, cusolverEigMode_t mode,
                                cublasFillMode_t triangle, int n, T* a, int lda, T* values, T* work,
                                int length, int* info) {
  const DeviceMatrix<T> matrix(a, n, n, lda, "A");
  const Bytes workspace = checked_work(WorkPerColumn::syevd, n, work, length);
  require_apart(
      {matrix.bytes, device_array(values, n, "W"), workspace, device_array(info, 1, "info")});
  ++state().traffic.waits;  // part of it runs on the host
  launch_solver(handle, workspace,
                [=] { *info = find_eigenvalues(matrix, mode, triangle, values); });
  return CUSOLVER_STATUS_SUCCESS;
}

SolverProblem batched_eigenproblem(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                   std::int64_t n, cudaDataType type, std::int64_t lda,
                                   cudaDataType values_type, cudaDataType compute_type,
                                   std::int64_t count) {
  require(values_type == type, "the type of W is not that of A");
  require(count > 0 && count <= 16384, "a batch of {} is not safe", count);
  require(std::in_range<int>(n * lda * count), "an offset into A overflows 32 bits");
  SolverProblem problem(handle, params, n, type, lda, compute_type);
  problem.device_need += 8 * count;
  return problem;
}

cusolverStatus_t cusolverDnXsyevBatched_bufferSize(
    cusolverDnHandle_t handle, cusolverDnParams_t params, cusolverEigMode_t /*mode*/,
    cublasFillMode_t /*triangle*/, std::int64_t n, cudaDataType type, const void* /*a*/,
    std::int64_t lda, cudaDataType values_type, const void* /*values*/, cudaDataType compute_type,
    std::size_t* on_device, std::size_t* on_host, std::int64_t count) {
  return batched_eigenproblem(handle, params, n, type, lda, values_type, compute_type, count)
      .answer(on_device, on_host);
}

cusolverStatus_t cusolverDnXsyevBatched(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                        cusolverEigMode_t mode, cublasFillMode_t triangle,
                                        std::int64_t n, cudaDataType type, void* a,
                                        std::int64_t lda, cudaDataType values_type, void* values,
                                        cudaDataType compute_type, void* device,
                                        std::size_t device_size, void* host, std::size_t host_size,
                                        int* infos, std::int64_t count) {
  const SolverProblem problem =
      batched_eigenproblem(handle, params, n, type, lda, values_type, compute_type, count);
  const auto launch = [&]<class T>(T* matrices) {
    T* const w = static_cast<T*>(values);
    const auto solve_each = [=] {
      for (std::int64_t k = 0; k < count; ++k) {
        const DeviceMatrix<T> matrix(matrices + k * lda * n, n, n, lda, "A");
        infos[k] = find_eigenvalues(matrix, mode, triangle, w + k * n);
      }
    };
    return problem.launch({device_array(matrices, count * lda * n, "A"),
                           device_array(w, count * n, "W"), device_array(infos, count, "info")},
                          device, device_size, host, host_size, solve_each);
  };
  return type == CUDA_R_32F ? launch(static_cast<float*>(a)) : launch(static_cast<double*>(a));
}

/// A template, because each stand-in is known by its address.
template <class T>
cusolverStatus_t gesvd_length(cusolverDnHandle_t handle, int /*m*/, int n, int* length) {
  return answer_length(handle, WorkPerColumn::gesvd, n, length);
}

template <class T>
cusolverStatus_t emulated_gesvd(cusolverDnHandle_t handle, signed char job_u, signed char job_vt,
                                int m, int n, T* a, int lda, T* values, T* u, int ldu, T* vt,
                                int ldvt, T* work, int length, T* unconverged, int* info) {
  require(m >= n, "gesvd takes no wide matrix, such as {} x {}", m, n);
  require(job_u == job_vt && (job_u == 'S' || job_u == 'N'), "the emulator has jobs S and N only");
  require(ldu >= m && ldvt >= n, "ldu is {} and ldvt is {}", ldu, ldvt);
  const bool vectors = job_u == 'S';
  const DeviceMatrix<T> matrix(a, m, n, lda, "A");
  const Bytes workspace = checked_work(WorkPerColumn::gesvd, n, work, length);
  require_apart({matrix.bytes, device_array(values, n, "S"),
                 vectors ? DeviceMatrix<T>(u, m, n, ldu, "U").bytes : Bytes(),
                 vectors ? DeviceMatrix<T>(vt, n, n, ldvt, "VT").bytes : Bytes(), workspace,
                 device_array(unconverged, n, "rwork"), device_array(info, 1, "info")});
  ++state().traffic.waits;  // part of it runs on the host
  launch_solver(handle, workspace, [=] {
    require_safe_squares(matrix);
    LapackWork<T> own(m, n);
    routine_for<T>(sgesdd_, dgesdd_)(vectors ? "S" : "N", &m, &n, a, &lda, values, u, &ldu, vt,
                                     &ldvt, own.numbers.data(), &own.length, own.integers.data(),
                                     info, 1);
    leave_garbage_in(matrix);
  });
  return CUSOLVER_STATUS_SUCCESS;
}

constexpr auto& cusolverDnSgeqrf_bufferSize = geqrf_length<float>;
constexpr auto& cusolverDnSgeqrf = emulated_geqrf<float>;
constexpr auto& cusolverDnDgeqrf_bufferSize = geqrf_length<double>;
constexpr auto& cusolverDnDgeqrf = emulated_geqrf<double>;
constexpr auto& cusolverDnSorgqr_bufferSize = orgqr_length<float>;
constexpr auto& cusolverDnSorgqr = emulated_orgqr<float>;
constexpr auto& cusolverDnDorgqr_bufferSize = orgqr_length<double>;
constexpr auto& cusolverDnDorgqr = emulated_orgqr<double>;
constexpr auto& cusolverDnSsyevd_bufferSize = syevd_length<float>;
constexpr auto& cusolverDnSsyevd = emulated_syevd<float>;
constexpr auto& cusolverDnDsyevd_bufferSize = syevd_length<double>;
constexpr auto& cusolverDnDsyevd = emulated_syevd<double>;
constexpr auto& cusolverDnSgesvd_bufferSize = gesvd_length<float>;
constexpr auto& cusolverDnSgesvd = emulated_gesvd<float>;
constexpr auto& cusolverDnDgesvd_bufferSize = gesvd_length<double>;
constexpr auto& cusolverDnDgesvd = emulated_gesvd<double>;

}  // namespace

Exports cusolver_decomposition_exports() {
  return {SPARSEFUSE_EMULATED(cusolverDnSgeqrf_bufferSize),
          SPARSEFUSE_EMULATED(cusolverDnSgeqrf),
          SPARSEFUSE_EMULATED(cusolverDnDgeqrf_bufferSize),
          SPARSEFUSE_EMULATED(cusolverDnDgeqrf),
          SPARSEFUSE_EMULATED(cusolverDnSorgqr_bufferSize),
          SPARSEFUSE_EMULATED(cusolverDnSorgqr),
          SPARSEFUSE_EMULATED(cusolverDnDorgqr_bufferSize),
          SPARSEFUSE_EMULATED(cusolverDnDorgqr),
          SPARSEFUSE_EMULATED(cusolverDnSsyevd_bufferSize),
          SPARSEFUSE_EMULATED(cusolverDnSsyevd),
          SPARSEFUSE_EMULATED(cusolverDnDsyevd_bufferSize),
          SPARSEFUSE_EMULATED(cusolverDnDsyevd),
          SPARSEFUSE_EMULATED(cusolverDnSgesvd_bufferSize),
          SPARSEFUSE_EMULATED(cusolverDnSgesvd),
          SPARSEFUSE_EMULATED(cusolverDnDgesvd_bufferSize),
          SPARSEFUSE_EMULATED(cusolverDnDgesvd),
          SPARSEFUSE_EMULATED(cusolverDnXsyevBatched_bufferSize),
          SPARSEFUSE_EMULATED(cusolverDnXsyevBatched)};
}

}  // namespace sparsefuse_test::emulator
