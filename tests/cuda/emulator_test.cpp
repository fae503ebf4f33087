// The emulator is worth something only if it catches mistakes, so each test plants one.
#include "emulator/emulator.hpp"

#include <gmock/gmock.h>

#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <string>
#include <vector>

#include "support/sanitizers.hpp"

namespace sparsefuse_test::emulator_test {

using dsl::detail::cuda_api::cublas;
using dsl::detail::cuda_api::cusparse;
using dsl::detail::cuda_api::driver;
using dsl::detail::cuda_api::nvrtc;
using emulator::ThreadOrder;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kernels = R"(
extern "C" __global__ void copy(float* data, int to, int from) { data[to] = data[from]; }
extern "C" __global__ void copy4(float* data, int to, int from) {
  *(float4*)(data + to) = *(const float4*)(data + from);
}
extern "C" __global__ void take_from_the_left(float* data, int synchronized, int) {
  __shared__ float shared[64];
  shared[threadIdx.x] = 0;
  __syncthreads();
  shared[threadIdx.x] = data[threadIdx.x];
  if (synchronized) __syncthreads();
  data[threadIdx.x] = shared[threadIdx.x == 0 ? 0 : threadIdx.x - 1];
}
extern "C" __global__ void __launch_bounds__(64) sum_eights(float* data, int mask, int idle) {
  if (threadIdx.x != idle) {
    float& x = data[blockIdx.x * blockDim.x + threadIdx.x];
    for (int distance = 4; distance > 0; distance /= 2) x += __shfl_xor_sync(mask, x, distance, 8);
  }
  __syncthreads();
}
extern "C" __global__ void vote_and_shift(float* data, int, int) {
  const unsigned odd = __ballot_sync(15, threadIdx.x % 2);
  data[threadIdx.x] = odd * __shfl_sync(15, data[threadIdx.x], 1) + __shfl_down_sync(15, threadIdx.x, 1, 4);
}
extern "C" __global__ void leave_early(float*, int thread, int) {
  if (threadIdx.x != thread) __syncthreads();
}
extern "C" __global__ void load_squares(float* data, int offset, int) {
  __shared__ __align__(16) float rows[33 * 4];
  for (int j = 0; j < 4; ++j) rows[4 * threadIdx.x + j] = data[4 * threadIdx.x + j];
  __syncwarp();
  unsigned x[4], address = __cvta_generic_to_shared(rows + 4 * (31 - threadIdx.x) + offset);
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%3, %2, %1, %0}, [%4];"
               : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3]) : "r"(address) : "memory");
  data[threadIdx.x] = *(float*)x;
}
extern "C" __global__ void take_root(float* data, int, int) {
  asm("sqrt.approx.f32 %0, %0;" : "+f"(data[0]));
})";

std::string compiled_for(const char* architecture) {
  nvrtcProgram program = nullptr;
  nvrtc().nvrtcCreateProgram(&program, kernels, "planted.cu", 0, nullptr, nullptr);
  nvrtc().nvrtcCompileProgram(program, 1, &architecture);
  const bool ptx = std::string(architecture).starts_with("-arch=compute");
  std::size_t size = 0;
  (ptx ? nvrtc().nvrtcGetPTXSize : nvrtc().nvrtcGetCUBINSize)(program, &size);
  std::string image(size, ' ');
  (ptx ? nvrtc().nvrtcGetPTX : nvrtc().nvrtcGetCUBIN)(program, image.data());
  nvrtc().nvrtcDestroyProgram(&program);
  return image;
}

bool sanitized_for(const char* what) {
  return dsl::detail::sanitizers.find(what) != std::string_view::npos;
}

template <class Status>
void expect_violation(Status status, const char* message) {
  EXPECT_NE(status, Status{});
  EXPECT_THAT(emulator::take_violations(), ElementsAre(HasSubstr(message)));
}

class GpuEmulatedLibraries : public testing::Test {
 protected:
  void SetUp() override {
    emulator::install();
    before_ = emulator::live();
    CUcontext context = nullptr;
    driver().cuDevicePrimaryCtxRetain(&context, 0);
    driver().cuCtxPushCurrent(context);
    driver().cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    static const std::string image = compiled_for("-arch=sm_90");
    driver().cuModuleLoadData(&module_, image.data());
  }

  void TearDown() override {
    emulator::clear_calls();
    emulator::set_machine({});
    emulator::set_thread_order(order_before_);
    driver().cuStreamSynchronize(stream);
    for (const CUdeviceptr address : allocations_) driver().cuMemFree(address);
    driver().cuModuleUnload(module_);
    driver().cuStreamDestroy(stream);
    driver().cuCtxPopCurrent(nullptr);
    driver().cuDevicePrimaryCtxRelease(0);
    EXPECT_THAT(emulator::take_violations(), testing::IsEmpty());
    EXPECT_EQ(emulator::live(), before_);
  }

  template <class T = float>
  T* allocate(std::size_t count) {
    driver().cuMemAlloc(&allocations_.emplace_back(), count * sizeof(T));
    return std::bit_cast<T*>(allocations_.back());
  }

  template <class T = float>
  T* upload(const std::vector<T>& values) {
    T* const data = allocate<T>(values.size());
    driver().cuMemcpyHtoDAsync(allocations_.back(), values.data(), values.size() * sizeof(T),
                               stream);
    return data;
  }

  /// 1, 2, 3 and so on.
  float* counting(std::size_t count) {
    std::vector<float> values(count);
    std::iota(values.begin(), values.end(), 1.0F);
    return upload(values);
  }

  std::vector<float> download(const float* data, std::size_t count) {
    std::vector<float> values(count);
    driver().cuMemcpyDtoHAsync(values.data(), std::bit_cast<CUdeviceptr>(data),
                               count * sizeof(float), stream);
    driver().cuStreamSynchronize(stream);
    return values;
  }

  CUresult launch(const char* name, unsigned blocks, unsigned threads, float* data, int a = 0,
                  int b = 0) {
    CUfunction function = nullptr;
    driver().cuModuleGetFunction(&function, module_, name);
    std::array<void*, 3> arguments{static_cast<void*>(&data), &a, &b};
    return driver().cuLaunchKernel.unchecked(function, blocks, 1, 1, threads, 1, 1, 0, stream,
                                             arguments.data(), nullptr);
  }

  CUstream stream = nullptr;

 private:
  emulator::Live before_;
  ThreadOrder order_before_ = emulator::thread_order();
  CUmodule module_ = nullptr;
  std::vector<CUdeviceptr> allocations_;
};

TEST_F(GpuEmulatedLibraries, WarpsShuffleAndVoteInEveryOrder) {
  for (const auto order : {ThreadOrder::forward, ThreadOrder::reversed, ThreadOrder::shuffled}) {
    emulator::set_thread_order(order);
    float* const data = counting(240);
    ASSERT_EQ(launch("sum_eights", 6, 40, data, -1, -1), CUDA_SUCCESS);
    const std::vector<float> sums = download(data, 240);
    for (int n = 0; n < 240; ++n) ASSERT_EQ(sums[n], 36 + n / 8 * 64) << n;

    float* const four = counting(4);
    ASSERT_EQ(launch("vote_and_shift", 1, 4, four), CUDA_SUCCESS);
    EXPECT_THAT(download(four, 4), ElementsAre(21, 22, 23, 23));
  }
}

TEST_F(GpuEmulatedLibraries, AShuffledLargeGridRunsEachBlockOnce) {
  emulator::set_thread_order(ThreadOrder::shuffled);
  constexpr int blocks = 4200, count = blocks * 64;
  float* const data = upload(std::vector<float>(count, 1));
  ASSERT_EQ(launch("sum_eights", blocks, 64, data, -1, -1), CUDA_SUCCESS);
  EXPECT_TRUE(download(data, count) == std::vector<float>(count, 8));
}

TEST_F(GpuEmulatedLibraries, AMissingBarrierShowsInOnlyOneOrder) {
  const auto last_result = [&](ThreadOrder order, bool synchronized) {
    emulator::set_thread_order(order);
    float* const data = counting(64);
    EXPECT_EQ(launch("take_from_the_left", 1, 64, data, synchronized), CUDA_SUCCESS);
    return download(data, 64).back();
  };
  EXPECT_EQ(last_result(ThreadOrder::forward, false), 63);
  EXPECT_EQ(last_result(ThreadOrder::reversed, false), 0);
  EXPECT_EQ(last_result(ThreadOrder::reversed, true), 63);
  EXPECT_EQ(last_result(ThreadOrder::shuffled, true), 63);
}

TEST_F(GpuEmulatedLibraries, TellsKernelsWithBarriersFromTheRest) {
  float* const data = counting(64);
  emulator::take_barrier_seen();
  ASSERT_EQ(launch("take_from_the_left", 1, 64, data), CUDA_SUCCESS);
  ASSERT_EQ(launch("copy", 1, 1, data), CUDA_SUCCESS);
  EXPECT_TRUE(emulator::take_barrier_seen());
  ASSERT_EQ(launch("vote_and_shift", 1, 4, data), CUDA_SUCCESS);
  EXPECT_FALSE(emulator::take_barrier_seen());
}

TEST_F(GpuEmulatedLibraries, RunsInlinePtxAsItIsWritten) {
  float* const data = counting(128);
  ASSERT_EQ(launch("load_squares", 1, 32, data), CUDA_SUCCESS);
  // The first register is named last, so it gets the matrix of lanes 24 to 31: rows 7 down to 0.
  EXPECT_THAT(download(data, 6), ElementsAre(29, 30, 31, 32, 25, 26));
  expect_violation(launch("load_squares", 1, 32, data, 1), "misaligned");
  expect_violation(launch("load_squares", 1, 31, data), "lanes are absent");
  expect_violation(launch("take_root", 1, 1, data), "sqrt.approx.f32");
}

TEST_F(GpuEmulatedLibraries, CatchesDivergence) {
  float* const data = counting(32);
  expect_violation(launch("sum_eights", 1, 32, data, -1, 5), "deadlock");
  expect_violation(launch("sum_eights", 1, 12, data, -1, -1), "absent");
  expect_violation(launch("sum_eights", 1, 32, data, 0xff, -1), "not in its mask");
  expect_violation(launch("leave_early", 1, 32, data, 7), "divergent barrier");
  EXPECT_EQ(launch("leave_early", 1, 32, data, -1), CUDA_SUCCESS);
}

TEST_F(GpuEmulatedLibraries, RefusesBadLaunches) {
  expect_violation(launch("copy", 0, 1, counting(1)), "grid is empty");
  expect_violation(launch("copy", 1, 1025, counting(1)), "too large");
  expect_violation(launch("sum_eights", 1, 128, counting(128), -1, -1), "allows 64");
  std::vector<float> on_host(1);
  expect_violation(launch("copy", 1, 1, on_host.data()), "points to host");
}

TEST_F(GpuEmulatedLibraries, CatchesAccessOutOfBounds) {
  float* const data = counting(3);
  ASSERT_EQ(launch("copy", 1, 1, data, 2, 0), CUDA_SUCCESS);
  EXPECT_THAT(download(data, 3), ElementsAre(1, 2, 1));
  if (!sanitized_for("address")) {
    expect_violation(launch("copy", 1, 1, data, 3, 0), "out of bounds");
    expect_violation(launch("copy", 1, 1, data, -1, 0), "out of bounds");
    return;
  }
  EXPECT_DEATH(launch("copy", 1, 1, data, 3, 0), "WRITE of size 4");
  EXPECT_DEATH(launch("copy", 1, 1, data, 0, 3), "READ of size 4");
  EXPECT_DEATH(*static_cast<volatile float*>(data) = 0, "use-after-poison");
}

TEST_F(GpuEmulatedLibraries, CatchesAMisalignedVector) {
  float* const data = counting(8);
  ASSERT_EQ(launch("copy4", 1, 1, data, 0, 4), CUDA_SUCCESS);
  EXPECT_THAT(download(data, 4), ElementsAre(5, 6, 7, 8));
  if (!sanitized_for("undefined")) return;
  EXPECT_DEATH(launch("copy4", 1, 1, data, 4, 1), "misaligned address");
}

TEST_F(GpuEmulatedLibraries, KeepsTrackOfMemory) {
  float* const fresh = allocate(2);
  EXPECT_TRUE(std::isnan(download(fresh, 2)[1]));
  const auto start = std::bit_cast<CUdeviceptr>(fresh);
  expect_violation(driver().cuMemsetD8Async.unchecked(start, 0, 9, stream), "not within");
  expect_violation(driver().cuMemcpyHtoDAsync.unchecked(start, fresh, 4, stream), "not in host");

  CUdeviceptr address = 0;
  expect_violation(driver().cuMemAlloc.unchecked(&address, 0), "0 bytes");
  driver().cuMemAlloc(&address, 1);
  driver().cuMemFree(address);
  expect_violation(driver().cuMemFree.unchecked(address), "no live allocation");
  emulator::set_machine({.memory = 8});
  EXPECT_EQ(driver().cuMemAlloc.unchecked(&address, 1), CUDA_ERROR_OUT_OF_MEMORY);
}

TEST_F(GpuEmulatedLibraries, WantsTheRightContext) {
  CUcontext first = nullptr, second = nullptr;
  driver().cuCtxPopCurrent(&first);
  expect_violation(driver().cuStreamSynchronize.unchecked(stream), "no current context");
  expect_violation(driver().cuCtxPopCurrent.unchecked(nullptr), "nothing is pushed");
  driver().cuDevicePrimaryCtxRetain(&second, 1);
  driver().cuCtxPushCurrent(second);
  expect_violation(driver().cuStreamSynchronize.unchecked(stream), "belongs to device 0");
  driver().cuCtxPopCurrent(nullptr);
  driver().cuDevicePrimaryCtxRelease(1);
  driver().cuCtxPushCurrent(first);
}

TEST_F(GpuEmulatedLibraries, LoadsOnlyImagesForItsArchitecture) {
  CUmodule loaded = nullptr;
  const auto load = [&](const std::string& image) {
    return driver().cuModuleLoadData.unchecked(&loaded, image.data());
  };
  EXPECT_EQ(load("garbage"), CUDA_ERROR_INVALID_IMAGE);
  EXPECT_EQ(load(compiled_for("-arch=sm_80")), CUDA_ERROR_NO_BINARY_FOR_GPU);
  ASSERT_EQ(load(compiled_for("-arch=compute_80")), CUDA_SUCCESS);
  driver().cuModuleUnload(loaded);
  expect_violation(driver().cuModuleUnload.unchecked(loaded), "not live");
}

TEST_F(GpuEmulatedLibraries, FailsOnRequest) {
  float* const data = counting(1);
  emulator::clear_calls();
  emulator::fail_call(1);
  EXPECT_NE(launch("copy", 1, 1, data), CUDA_SUCCESS);
  EXPECT_THAT(emulator::calls(), ElementsAre("cuModuleGetFunction", "cuLaunchKernel"));
  EXPECT_EQ(emulator::failed_call(), "cuLaunchKernel");

  emulator::fail_next_launch_asynchronously();
  EXPECT_EQ(launch("copy", 1, 1, data), CUDA_SUCCESS);
  EXPECT_EQ(driver().cuStreamSynchronize.unchecked(stream), CUDA_ERROR_ILLEGAL_ADDRESS);
  CUdeviceptr address = 0;
  EXPECT_EQ(driver().cuMemAlloc.unchecked(&address, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
}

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
  cublas().cublasDestroy(handle);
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
    cusparse().cusparseDestroy(handle);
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
  const auto run = [&](char* workspace) { return spmm(cusparse().cusparseSpMM, b, c, workspace); };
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
