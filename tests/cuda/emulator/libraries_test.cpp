// The emulated cuBLAS and cuSPARSE.
#include <cmath>

#include "cuda/emulator/emulated_driver.hpp"

namespace sparsefuse_test::emulator_test {

TEST_F(GpuEmulatedLibraries, CublasChecksLeadingDimensions) {
  cublasHandle_t handle = nullptr;
  cublas().cublasCreate(&handle);
  const float one = 1, zero = 0;
  float *const a = counting(4), *const c = allocate(8);
  const auto square = [&](int lda, int stride_of_c) {
    return cublas().cublasSgemmStridedBatched.unchecked(handle, CUBLAS_OP_N, CUBLAS_OP_T, 2, 2, 2,
                                                        &one, a, lda, 0, a, 2, 0, &zero, c, 2,
                                                        stride_of_c, 2);
  };
  expect_violation(square(2, 4), "stream was never set");
  cublas().cublasSetStream(handle, stream);
  expect_violation(square(1, 4), "leading dimension");
  expect_violation(square(3, 4), "not within");
  expect_violation(square(2, 3), "overlap");
  EXPECT_EQ(square(2, 4), CUBLAS_STATUS_SUCCESS);
  EXPECT_THAT(download(c, 8), ElementsAre(10, 14, 14, 20, 10, 14, 14, 20));
  SPARSEFUSE_DIRECT(cublas, cublasDestroy)(handle);
}

TEST_F(GpuEmulatedLibraries, CublasIsCapturedOnlyWithAWorkspaceAndKeepsItsScalars) {
  cublasHandle_t handle = nullptr;
  cublas().cublasCreate(&handle);
  float *const a = counting(1), *const c = counting(1), *const workspace = allocate(64);
  CUgraph graph = nullptr;
  const auto capture_update = [&] {
    const float alpha = 5, beta = 2;
    SPARSEFUSE_DRIVER(cuStreamBeginCapture)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    cublas().cublasSgemm.unchecked(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &alpha, a, 1, a, 1,
                                   &beta, c, 1);
    return SPARSEFUSE_DRIVER(cuStreamEndCapture)(stream, &graph);
  };
  cublas().cublasSetWorkspace(handle, workspace, 256);
  cublas().cublasSetStream(handle, stream);
  expect_violation(capture_update(), "without a workspace");
  cublas().cublasSetWorkspace(handle, workspace, 256);
  emulator::misbehave(emulator::GraphFault::routines_break_captures);
  EXPECT_EQ(capture_update(), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  emulator::clear_calls();
  ASSERT_EQ(capture_update(), CUDA_SUCCESS);

  CUgraphExec executable = nullptr;
  SPARSEFUSE_DRIVER(cuGraphInstantiate)(&executable, graph, 0);
  for (int run = 0; run < 2; ++run) SPARSEFUSE_DRIVER(cuGraphLaunch)(executable, stream);
  EXPECT_THAT(download(c, 1), ElementsAre(5 + 2 * (5 + 2 * 1)));
  SPARSEFUSE_DRIVER(cuGraphExecDestroy)(executable);
  SPARSEFUSE_DRIVER(cuGraphDestroy)(graph);
  SPARSEFUSE_DIRECT(cublas, cublasDestroy)(handle);
}

/// The sparse matrix is [1 2; 0 3], and the dense ones have two rows of two.
class GpuEmulatedLibrariesOfCusparse : public GpuEmulatedLibraries {
 protected:
  static constexpr auto plain = CUSPARSE_OPERATION_NON_TRANSPOSE;
  static constexpr auto transposed = CUSPARSE_OPERATION_TRANSPOSE;
  static constexpr float one = 1, zero = 0;

  void SetUp() override {
    GpuEmulatedLibraries::SetUp();
    cusparse().cusparseCreate(&handle);
    cusparse().cusparseSetStream(handle, stream);
    values = counting(3);
    cusparse().cusparseCreateCsr(&sparse, 2, 2, 3, upload<int>({0, 2, 3}), upload<int>({0, 1, 1}),
                                 values, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                                 CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F);
  }

  void TearDown() override {
    for (auto* const matrix : matrices_) cusparse().cusparseDestroyDnMat(matrix);
    cusparse().cusparseDestroySpMat(sparse);
    SPARSEFUSE_DIRECT(cusparse, cusparseDestroy)(handle);
    GpuEmulatedLibraries::TearDown();
  }

  cusparseDnMatDescr_t dense(float* data, int ld = 2) {
    cusparse().cusparseCreateDnMat(&matrices_.emplace_back(), 2, 2, ld, data, CUDA_R_32F,
                                   CUSPARSE_ORDER_ROW);
    return matrices_.back();
  }

  template <class Stage, class Last>
  cusparseStatus_t spmm(Stage stage, cusparseDnMatDescr_t b, cusparseDnMatDescr_t c, Last last) {
    return stage.unchecked(handle, plain, plain, &one, sparse, b, &zero, c, CUDA_R_32F,
                           CUSPARSE_SPMM_CSR_ALG2, last);
  }

  cusparseHandle_t handle = nullptr;
  cusparseSpMatDescr_t sparse = nullptr;
  float* values = nullptr;

 private:
  std::vector<cusparseDnMatDescr_t> matrices_;
};

TEST_F(GpuEmulatedLibrariesOfCusparse, SpmmEnforcesItsWorkspace) {
  float* const out = counting(4);
  auto *const b = dense(counting(4)), *const c = dense(out);
  const auto run = [&](char* workspace) {
    return outcome(spmm(cusparse().cusparseSpMM, b, c, workspace));
  };
  std::size_t size = 0;
  spmm(cusparse().cusparseSpMM_bufferSize, b, c, &size);
  expect_violation(run(allocate<char>(size - 1)), "the workspace");
  char* const workspace = allocate<char>(size);
  spmm(cusparse().cusparseSpMM_preprocess, b, c, workspace);
  EXPECT_EQ(run(workspace), CUSPARSE_STATUS_SUCCESS);
  EXPECT_THAT(download(out, 4), ElementsAre(7, 10, 9, 12));
  expect_violation(run(allocate<char>(size)), "not the one that was preprocessed");
  driver().cuMemsetD8Async(std::bit_cast<CUdeviceptr>(workspace), 0, size, stream);
  expect_violation(run(workspace), "has changed");
}

TEST_F(GpuEmulatedLibrariesOfCusparse, SpmmRunsOnItsStreamWithTheArraysOfItsCall) {
  float *const first = counting(4), *const second = counting(4);
  auto *const b = dense(counting(4)), *const c = dense(first);
  std::size_t size = 0;
  spmm(cusparse().cusparseSpMM_bufferSize, b, c, &size);
  char* const workspace = allocate<char>(size);
  CUstream other = new_stream();
  cusparse().cusparseSetStream(handle, other);
  ASSERT_EQ(spmm(cusparse().cusparseSpMM, b, c, workspace), CUSPARSE_STATUS_SUCCESS);
  SPARSEFUSE_DIRECT(cusparse, cusparseDnMatSetValues)(c, second);
  EXPECT_THAT(download(first, 4), ElementsAre(1, 2, 3, 4));
  driver().cuStreamSynchronize(other);
  EXPECT_THAT(download(first, 4), ElementsAre(7, 10, 9, 12));
  EXPECT_THAT(download(second, 4), ElementsAre(1, 2, 3, 4));

  CUgraph graph = nullptr;
  SPARSEFUSE_DRIVER(cuStreamBeginCapture)(other, CU_STREAM_CAPTURE_MODE_RELAXED);
  expect_violation(spmm(cusparse().cusparseSpMM_preprocess, b, c, workspace), "is capturing");
  EXPECT_EQ(SPARSEFUSE_DRIVER(cuStreamEndCapture)(other, &graph),
            CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

TEST_F(GpuEmulatedLibrariesOfCusparse, SpmmChecksItsOperands) {
  const auto run = [&](cusparseDnMatDescr_t b, cusparseDnMatDescr_t c) {
    std::size_t size = 0;
    spmm(cusparse().cusparseSpMM_bufferSize, b, c, &size);
    return spmm(cusparse().cusparseSpMM, b, c, allocate(size));
  };
  float* const out = allocate(4);
  expect_violation(run(dense(counting(4), 3), dense(out)), "first dense operand");
  expect_violation(run(dense(counting(5) + 1), dense(out)), "aligned");
  expect_violation(spmm(cusparse().cusparseSpMM, dense(out), dense(out, 77), nullptr), "queried");
  EXPECT_EQ(run(dense(counting(4)), dense(out)), CUSPARSE_STATUS_SUCCESS);
  EXPECT_TRUE(std::isnan(download(out, 4)[0])) << "beta = 0 does not clear the output";
}

TEST_F(GpuEmulatedLibrariesOfCusparse, SpmvAndSddmmTranspose) {
  cusparseDnVecDescr_t x = nullptr, y = nullptr;
  float* const out = counting(2);
  cusparse().cusparseCreateDnVec(&x, 2, counting(2), CUDA_R_32F);
  cusparse().cusparseCreateDnVec(&y, 2, out, CUDA_R_32F);
  const auto spmv = [&](auto stage, auto last) {
    stage(handle, transposed, &one, sparse, x, &one, y, CUDA_R_32F, CUSPARSE_SPMV_ALG_DEFAULT,
          last);
  };
  std::size_t size = 0;
  spmv(cusparse().cusparseSpMV_bufferSize, &size);
  spmv(cusparse().cusparseSpMV, allocate(size));
  EXPECT_THAT(download(out, 2), ElementsAre(2, 10));
  cusparse().cusparseDestroyDnVec(x);
  cusparse().cusparseDestroyDnVec(y);

  const auto sddmm = [&, a = dense(counting(4))](auto stage, auto last) {
    stage(handle, plain, transposed, &one, a, a, &zero, sparse, CUDA_R_32F,
          CUSPARSE_SDDMM_ALG_DEFAULT, last);
  };
  sddmm(cusparse().cusparseSDDMM_bufferSize, &size);
  sddmm(cusparse().cusparseSDDMM, allocate(size));
  EXPECT_THAT(download(values, 3), ElementsAre(5, 11, 25));
}

}  // namespace sparsefuse_test::emulator_test
