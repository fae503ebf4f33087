// cuBLAS's triangular solves and batched LU, emulated.
#include "emulator/dense_factors.hpp"
#include "emulator/exports.hpp"
#include "emulator/library_handle.hpp"

// The Fortran interface ends with the lengths of its strings.
template <class T>
using FortranTrsm = void(const char*, const char*, const char*, const char*, const int*, const int*,
                         const T*, const T*, const int*, T*, const int*, std::size_t, std::size_t,
                         std::size_t, std::size_t);

extern "C" {
FortranTrsm<float> strsm_;
FortranTrsm<double> dtrsm_;
}

namespace sparsefuse_test::emulator {
namespace {

template <class T, FortranTrsm<T>* Trsm>
struct TriangularSolve {
  void check_options() const {
    require_triangle(triangle);
    require(form == CUBLAS_OP_N || form == CUBLAS_OP_T, "op(A) is not N or T");
  }

  void check_matrices(const T* a, T* b) const {
    const int order = side == CUBLAS_SIDE_LEFT ? m : n;
    require_apart({DeviceMatrix<const T>(a, order, order, lda, "A").bytes,
                   DeviceMatrix<T>(b, m, n, ldb, "B").bytes});
  }

  void run(const T* a, T* b) const {
    Trsm(side == CUBLAS_SIDE_LEFT ? "L" : "R", triangle == CUBLAS_FILL_MODE_LOWER ? "L" : "U",
         form == CUBLAS_OP_N ? "N" : "T", diagonal == CUBLAS_DIAG_UNIT ? "U" : "N", &m, &n, &alpha,
         a, &lda, b, &ldb, 1, 1, 1, 1);
  }

  cublasSideMode_t side;
  cublasFillMode_t triangle;
  cublasOperation_t form;
  cublasDiagType_t diagonal;
  int m, n;
  T alpha;
  int lda, ldb;
};

template <class T, FortranTrsm<T>* Trsm>
cublasStatus_t single_trsm(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t triangle,
                           cublasOperation_t form, cublasDiagType_t diagonal, int m, int n,
                           const T* alpha, const T* a, int lda, T* b, int ldb) {
  require_host_pointer(alpha, "alpha");
  const TriangularSolve<T, Trsm> solve{side, triangle, form, diagonal, m, n, *alpha, lda, ldb};
  solve.check_options();
  solve.check_matrices(a, b);
  launch_blas(handle, [=] { solve.run(a, b); });
  return CUBLAS_STATUS_SUCCESS;
}

template <class T, FortranTrsm<T>* Trsm>
cublasStatus_t batched_trsm(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t triangle,
                            cublasOperation_t form, cublasDiagType_t diagonal, int m, int n,
                            const T* alpha, const T* const* a, int lda, T* const* b, int ldb,
                            int count) {
  require_host_pointer(alpha, "alpha");
  const TriangularSolve<T, Trsm> solve{side, triangle, form, diagonal, m, n, *alpha, lda, ldb};
  solve.check_options();
  const BatchPointers all_a(a, count, "the array of A");
  const BatchPointers all_b(b, count, "the array of B");
  launch_blas(handle, [=] {
    const std::vector<const T*> factors = all_a.read();
    const std::vector<T*> right = all_b.read();
    for (int k = 0; k < count; ++k) {
      solve.check_matrices(factors[k], right[k]);
      solve.run(factors[k], right[k]);
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

template <class T>
cublasStatus_t batched_getrf(cublasHandle_t handle, int n, T* const* a, int lda, int* pivots,
                             int* infos, int count) {
  const BatchPointers all_a(a, count, "the array of A");
  const Bytes all_pivots = device_array(pivots, std::int64_t{n} * count, "the pivots");
  const Bytes all_infos = device_array(infos, count, "info");
  launch_blas(handle, [=] {
    const std::vector<T*> matrices = all_a.read();
    for (std::int64_t k = 0; k < count; ++k) {
      const DeviceMatrix<T> matrix(matrices[k], n, n, lda, "A");
      require_apart({matrix.bytes, all_pivots, all_infos});
      infos[k] = factor_lu(matrix, pivots + k * n);
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

constexpr auto& cublasStrsm = single_trsm<float, strsm_>;
constexpr auto& cublasDtrsm = single_trsm<double, dtrsm_>;
constexpr auto& cublasStrsmBatched = batched_trsm<float, strsm_>;
constexpr auto& cublasDtrsmBatched = batched_trsm<double, dtrsm_>;
constexpr auto& cublasSgetrfBatched = batched_getrf<float>;
constexpr auto& cublasDgetrfBatched = batched_getrf<double>;

}  // namespace

Exports cublas_factorization_exports() {
  return {SPARSEFUSE_EMULATED(cublasStrsm),         SPARSEFUSE_EMULATED(cublasDtrsm),
          SPARSEFUSE_EMULATED(cublasStrsmBatched),  SPARSEFUSE_EMULATED(cublasDtrsmBatched),
          SPARSEFUSE_EMULATED(cublasSgetrfBatched), SPARSEFUSE_EMULATED(cublasDgetrfBatched)};
}

}  // namespace sparsefuse_test::emulator
