// The emulated cuBLAS checks its arguments, and leaves the arithmetic to the host's BLAS.
#include <algorithm>

#include "emulator/device_memory.hpp"
#include "emulator/exports.hpp"
#include "emulator/library_handle.hpp"

// The Fortran interface ends with the lengths of its strings.
template <class T>
using FortranGemm = void(const char*, const char*, const int*, const int*, const int*, const T*,
                         const T*, const int*, const T*, const int*, const T*, T*, const int*,
                         std::size_t, std::size_t);

extern "C" {
FortranGemm<float> sgemm_;
FortranGemm<double> dgemm_;
}

namespace sparsefuse_test::emulator {
namespace {

constexpr int most_gemms_in_batch = 65535;

struct BlasHandle : LibraryHandle {
  void* workspace = nullptr;
  std::size_t workspace_size = 0;
};

auto& blas_handles() { return immortal<Registry<cublasHandle_t, BlasHandle>>(); }

/// Column-major matrices as they are stored.
template <class T>
struct StoredBatch {
  StoredBatch(const char* name, const T* data, cublasOperation_t operation, int op_rows,
              int op_cols, int leading, long long batch_stride, int count)
      : first(data),
        rows(operation == CUBLAS_OP_N ? op_rows : op_cols),
        cols(operation == CUBLAS_OP_N ? op_cols : op_rows),
        ld(leading),
        stride(batch_stride) {
    require(operation == CUBLAS_OP_N || operation == CUBLAS_OP_T, "op({}) is not N or T", name);
    require(ld >= std::max(1LL, rows), "the leading dimension {} of {} is below its {} rows", ld,
            name, rows);
    require(stride >= 0, "the stride of {} is negative", name);
    if (rows == 0 || cols == 0 || count == 0) return;
    require(std::bit_cast<std::uintptr_t>(data) % sizeof(T) == 0, "{} is misaligned", name);
    bytes = device_bytes(data, ((count - 1) * stride + (cols - 1) * ld + rows) * sizeof(T), name);
  }

  /// Matrices may interleave, as heads side by side do, as long as they share no element.
  bool overlaps_itself(int count) const {
    for (int apart = 1; apart < count; ++apart) {
      const long long col = apart * stride / ld, row = apart * stride % ld;
      if ((row < rows && col < cols) || (ld - row < rows && col + 1 < cols)) return true;
    }
    return false;
  }

  const T* first;
  long long rows, cols, ld, stride;
  Bytes bytes;
};

template <class T, FortranGemm<T>* Gemm>
cublasStatus_t batched_gemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                            int m, int n, int k, const T* alpha, const T* a, int lda,
                            long long stride_a, const T* b, int ldb, long long stride_b,
                            const T* beta, T* c, int ldc, long long stride_c, int count) {
  blas_handles().at(handle, "the handle").require_ready();
  require(m >= 0 && n >= 0 && k >= 0 && count >= 0, "a size is negative");
  require(count <= most_gemms_in_batch, "a batch of {} is too large", count);
  require_host_pointer(alpha, "alpha");
  require_host_pointer(beta, "beta");
  const StoredBatch<T> left("A", a, op_a, m, k, lda, stride_a, count);
  const StoredBatch<T> right("B", b, op_b, k, n, ldb, stride_b, count);
  const StoredBatch<T> out("C", c, CUBLAS_OP_N, m, n, ldc, stride_c, count);
  if (out.bytes.empty()) return CUBLAS_STATUS_SUCCESS;
  require(!out.overlaps_itself(count), "the matrices of C overlap one another");
  require(!overlap(out.bytes, left.bytes) && !overlap(out.bytes, right.bytes),
          "C overlaps an input");

  launch_blas(handle, [=, alpha = *alpha, beta = *beta] {
    for (int at = 0; at < count; ++at) {
      Gemm(op_a == CUBLAS_OP_N ? "N" : "T", op_b == CUBLAS_OP_N ? "N" : "T", &m, &n, &k, &alpha,
           a + at * stride_a, &lda, b + at * stride_b, &ldb, &beta, c + at * stride_c, &ldc, 1, 1);
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

template <class T, FortranGemm<T>* Gemm>
cublasStatus_t single_gemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                           int m, int n, int k, const T* alpha, const T* a, int lda, const T* b,
                           int ldb, const T* beta, T* c, int ldc) {
  return batched_gemm<T, Gemm>(handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c,
                               ldc, 0, 1);
}

constexpr auto& cublasSgemm = single_gemm<float, sgemm_>;
constexpr auto& cublasDgemm = single_gemm<double, dgemm_>;
constexpr auto& cublasSgemmStridedBatched = batched_gemm<float, sgemm_>;
constexpr auto& cublasDgemmStridedBatched = batched_gemm<double, dgemm_>;

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = blas_handles().add({});
  ++state().live.handles;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  blas_handles().at(handle, "the handle").require_context();
  require_unsafe_calls_allowed();
  ++state().traffic.waits;
  blas_handles().remove(handle, "the handle");
  --state().live.handles;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  BlasHandle& blas = blas_handles().at(handle, "the handle");
  blas.set_stream(stream);
  blas.workspace_size = 0;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, std::size_t size) {
  BlasHandle& blas = blas_handles().at(handle, "the handle");
  blas.require_context();
  require(std::bit_cast<std::uintptr_t>(workspace) % 256 == 0, "the workspace is misaligned");
  if (size > 0) device_bytes(workspace, size, "the workspace");
  blas.workspace = workspace;
  blas.workspace_size = size;
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

void launch_blas(cublasHandle_t handle, std::function<void()> routine) {
  const BlasHandle& blas = blas_handles().at(handle, "the handle");
  if (blas.workspace_size > 0) {
    device_bytes(blas.workspace, blas.workspace_size, "the workspace");
  } else {
    blas.require_no_capture("without a workspace, cuBLAS may allocate, and so cannot be captured");
  }
  blas.launch(Capturable::anywhere, [routine = std::move(routine), workspace = blas.workspace,
                                     used = std::min<std::size_t>(blas.workspace_size, 256)] {
    const DeviceAccess access;
    fill_with_garbage(workspace, used);
    routine();
  });
}

Exports cublas_exports() {
  return {SPARSEFUSE_EMULATED(cublasCreate),
          SPARSEFUSE_EMULATED(cublasDestroy),
          SPARSEFUSE_EMULATED(cublasSetStream),
          SPARSEFUSE_EMULATED(cublasSetWorkspace),
          SPARSEFUSE_EMULATED(cublasSgemm),
          SPARSEFUSE_EMULATED(cublasDgemm),
          SPARSEFUSE_EMULATED(cublasSgemmStridedBatched),
          SPARSEFUSE_EMULATED(cublasDgemmStridedBatched)};
}

}  // namespace sparsefuse_test::emulator
