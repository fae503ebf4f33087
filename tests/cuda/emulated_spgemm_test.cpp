// The double of cusparseSpGEMM follows its protocol, and catches each mistake planted here.
#include <gmock/gmock.h>

#include <bit>
#include <cstdint>
#include <numeric>
#include <vector>

#include "emulator/direct_call.hpp"

namespace sparsefuse_test::spgemm_emulator_test {

using dsl::detail::cuda_api::cusparse;
using dsl::detail::cuda_api::driver;
using emulator::CompletedSpgemm;
using emulator::SpgemmFault;
using emulator::SpgemmStage;
using testing::ElementsAre;
using Indices = std::vector<std::int32_t>;

constexpr cusparseStatus_t success = CUSPARSE_STATUS_SUCCESS;

void expect_violation(cusparseStatus_t status, const char* message) {
  EXPECT_NE(status, success);
  EXPECT_THAT(emulator::take_violations(), ElementsAre(testing::HasSubstr(message)));
}

/// Unless a test changes them, A and B are both [1 2; 0 3].
class GpuEmulatedSpgemmDouble : public testing::Test {
 protected:
  void SetUp() override {
    emulator::install();
    emulator::clear_calls();
    before_ = emulator::live();
    CUcontext context = nullptr;
    driver().cuDevicePrimaryCtxRetain(&context, 0);
    driver().cuCtxPushCurrent(context);
    driver().cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    cusparse().cusparseCreate(&handle_);
    cusparse().cusparseSetStream(handle_, stream);
    a = b = matrix<std::int32_t>(2, {0, 2, 3}, {0, 1, 1});
    restart(CUSPARSE_SPGEMM_ALG1);
  }

  void TearDown() override {
    driver().cuStreamSynchronize(stream);
    for (auto* const each : products_) cusparse().cusparseSpGEMM_destroyDescr(each);
    for (auto* const each : matrices_) cusparse().cusparseDestroySpMat(each);
    for (const CUdeviceptr address : allocations_) driver().cuMemFree(address);
    SPARSEFUSE_DIRECT(cusparse, cusparseDestroy)(handle_);
    driver().cuStreamDestroy(stream);
    driver().cuCtxPopCurrent(nullptr);
    driver().cuDevicePrimaryCtxRelease(0);
    emulator::clear_calls();
    EXPECT_THAT(emulator::take_violations(), testing::IsEmpty());
    EXPECT_EQ(emulator::live(), before_);
  }

  char* allocate(std::size_t bytes) {
    driver().cuMemAlloc(&allocations_.emplace_back(), bytes);
    return std::bit_cast<char*>(allocations_.back());
  }

  void release(void* address) {
    std::erase(allocations_, std::bit_cast<CUdeviceptr>(address));
    driver().cuMemFree(std::bit_cast<CUdeviceptr>(address));
  }

  template <class T>
  void* upload(const std::vector<T>& from) {
    if (from.empty()) return nullptr;
    void* const to = allocate(from.size() * sizeof(T));
    driver().cuMemcpyHtoDAsync(allocations_.back(), from.data(), from.size() * sizeof(T), stream);
    return to;
  }

  template <class T = std::int32_t>
  std::vector<T> download(void* from, std::size_t count) {
    std::vector<T> to(count);
    driver().cuMemcpyDtoHAsync(to.data(), std::bit_cast<CUdeviceptr>(from), count * sizeof(T),
                               stream);
    driver().cuStreamSynchronize(stream);
    return to;
  }

  cusparseSpMatDescr_t describe(std::int64_t m, std::int64_t n, std::int64_t count, void* starts,
                                void* indices, void* numbers, bool wide = false) {
    const cusparseIndexType_t width = wide ? CUSPARSE_INDEX_64I : CUSPARSE_INDEX_32I;
    cusparse().cusparseCreateCsr(&matrices_.emplace_back(), m, n, count, starts, indices, numbers,
                                 width, width, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F);
    return matrices_.back();
  }

  /// Its values count from 1.
  template <class I>
  cusparseSpMatDescr_t matrix(std::int64_t n, const std::vector<I>& starts,
                              const std::vector<I>& indices) {
    std::vector<float> numbers(indices.size());
    std::iota(numbers.begin(), numbers.end(), 1.0F);
    return describe(std::ssize(starts) - 1, n, std::ssize(indices), upload(starts), upload(indices),
                    upload(numbers), sizeof(I) == 8);
  }

  void restart(cusparseSpGEMMAlg_t with, std::int64_t n = 2, bool wide = false) {
    algorithm = with;
    offsets = allocate((n + 1) * (wide ? 8 : 4));
    c = describe(n, n, 0, offsets, nullptr, nullptr, wide);
    cusparse().cusparseSpGEMM_createDescr(&products_.emplace_back());
  }

  template <class Call, class... Rest>
  cusparseStatus_t call(Call function, Rest... rest) {
    const float alpha = 1;
    return function.unchecked(handle_, CUSPARSE_OPERATION_NON_TRANSPOSE, on_b, &alpha, a, b, &beta,
                              c, CUDA_R_32F, algorithm, products_.back(), rest...);
  }

  cusparseStatus_t work(void* buffer) {
    return call(cusparse().cusparseSpGEMM_workEstimation, &size1, buffer);
  }
  cusparseStatus_t memory(void* buffer) {
    return call(cusparse().cusparseSpGEMM_estimateMemory, fraction, &size3, buffer, &size2);
  }
  cusparseStatus_t compute(void* buffer) {
    return call(cusparse().cusparseSpGEMM_compute, &size2, buffer);
  }
  cusparseStatus_t copy() { return call(cusparse().cusparseSpGEMM_copy); }

  void estimate_work() {
    ASSERT_EQ(work(nullptr), success);
    ASSERT_EQ(work(buffer1 = allocate(size1)), success);
  }

  void size_buffer2() {
    estimate_work();
    if (algorithm == CUSPARSE_SPGEMM_ALG1) {
      ASSERT_EQ(compute(nullptr), success);
      return;
    }
    ASSERT_EQ(memory(nullptr), success);
    void* const buffer3 = allocate(size3);
    ASSERT_EQ(memory(buffer3), success);
    release(buffer3);
  }

  /// The arrays have room for `room` entries, where the product has 3.
  void prepare_to_copy(std::size_t room = 3) {
    size_buffer2();
    ASSERT_EQ(compute(buffer2 = allocate(size2)), success);
    std::int64_t rows = 0, cols = 0;
    cusparse().cusparseSpMatGetSize(c, &rows, &cols, &entries);
    columns = allocate(4 * room);
    values = allocate(4 * room);
    cusparse().cusparseCsrSetPointers(c, offsets, columns, values);
  }

  cusparseSpMatDescr_t a = nullptr, b = nullptr, c = nullptr;
  cusparseSpGEMMAlg_t algorithm = CUSPARSE_SPGEMM_ALG1;
  cusparseOperation_t on_b = CUSPARSE_OPERATION_NON_TRANSPOSE;
  float beta = 0, fraction = 0.25F;
  std::size_t size1 = 0, size2 = 0, size3 = 0;
  void *buffer1 = nullptr, *buffer2 = nullptr;
  void *offsets = nullptr, *columns = nullptr, *values = nullptr;
  std::int64_t entries = 0;
  CUstream stream = nullptr;

 private:
  emulator::Live before_;
  cusparseHandle_t handle_ = nullptr;
  std::vector<CUdeviceptr> allocations_;
  std::vector<cusparseSpMatDescr_t> matrices_;
  std::vector<cusparseSpGEMMDescr_t> products_;
};

TEST_F(GpuEmulatedSpgemmDouble, EachAlgorithmMultipliesInLessMemoryThanTheLast) {
  std::size_t previous = SIZE_MAX;
  for (const auto each : {CUSPARSE_SPGEMM_ALG1, CUSPARSE_SPGEMM_ALG2, CUSPARSE_SPGEMM_ALG3}) {
    restart(each);
    prepare_to_copy();
    ASSERT_EQ(copy(), success);
    EXPECT_EQ(entries, 3);
    EXPECT_THAT(download(offsets, 3), ElementsAre(0, 2, 3));
    EXPECT_THAT(download(columns, 3), ElementsAre(0, 1, 1));
    EXPECT_THAT(download<float>(values, 3), ElementsAre(1, 8, 9));
    EXPECT_LT(size2, previous);
    previous = size2;
  }
  EXPECT_THAT(emulator::completed_spgemms(),
              ElementsAre(CompletedSpgemm{1, 2}, CompletedSpgemm{2, 2}, CompletedSpgemm{3, 2}));
}

TEST_F(GpuEmulatedSpgemmDouble, CallsMustComeInOrder) {
  expect_violation(work(allocate(4096)), "workEstimation cannot follow createDescr");
  estimate_work();
  expect_violation(memory(nullptr), "under ALG1, estimateMemory's query cannot follow");
  expect_violation(copy(), "copy cannot follow workEstimation");

  restart(CUSPARSE_SPGEMM_ALG2);
  estimate_work();
  expect_violation(compute(nullptr), "under ALG2, compute's query cannot follow workEstimation");

  restart(CUSPARSE_SPGEMM_ALG3);
  size_buffer2();
  expect_violation(compute(nullptr), "compute's query cannot follow estimateMemory");
  algorithm = CUSPARSE_SPGEMM_ALG2;
  expect_violation(compute(allocate(size2)), "not the descriptor's");
}

TEST_F(GpuEmulatedSpgemmDouble, DescriptorsServeOneAttempt) {
  emulator::misbehave({SpgemmFault::insufficient_resources, SpgemmStage::work_query, 1});
  EXPECT_EQ(work(nullptr), CUSPARSE_STATUS_INSUFFICIENT_RESOURCES);
  expect_violation(work(nullptr), "after a failure");
  auto* const used = c;
  restart(CUSPARSE_SPGEMM_ALG2);
  c = used;
  expect_violation(work(nullptr), "has served another product");
}

TEST_F(GpuEmulatedSpgemmDouble, BuffersMustBeLongEnoughAndAligned) {
  ASSERT_EQ(work(nullptr), success);
  expect_violation(work(allocate(size1 - 1)), "buffer 1");
  expect_violation(work(allocate(size1 + 8) + 8), "aligned");
  ASSERT_EQ(work(buffer1 = allocate(4096)), success);
  ASSERT_EQ(compute(nullptr), success);
  expect_violation(compute(allocate(size2 - 1)), "buffer 2");
  expect_violation(compute(buffer1), "still in use");
}

TEST_F(GpuEmulatedSpgemmDouble, BuffersMustLastUntilCopy) {
  prepare_to_copy();
  release(buffer1);
  expect_violation(copy(), "buffer 1");

  restart(CUSPARSE_SPGEMM_ALG2);
  prepare_to_copy();
  driver().cuMemsetD8Async(std::bit_cast<CUdeviceptr>(buffer2), 0, size2, stream);
  expect_violation(copy(), "buffer 2 was freed or overwritten");
}

TEST_F(GpuEmulatedSpgemmDouble, OperandsAreChecked) {
  b = matrix<std::int64_t>(2, {0, 2, 3}, {0, 1, 1});
  expect_violation(work(nullptr), "widths are mixed");
  b = matrix<std::int32_t>(2, {0, 2, 3}, {1, 0, 1});
  expect_violation(work(nullptr), "row 0 is not sorted");
  b = matrix<std::int32_t>(2, {0, 0, 0}, {});
  expect_violation(work(nullptr), "empty");
  b = a;
  on_b = CUSPARSE_OPERATION_TRANSPOSE;
  expect_violation(work(nullptr), "transposed");
  on_b = CUSPARSE_OPERATION_NON_TRANSPOSE;
  beta = 1;
  expect_violation(work(nullptr), "beta");
}

TEST_F(GpuEmulatedSpgemmDouble, TheResultNeedsItsArrays) {
  c = describe(2, 2, 0, nullptr, nullptr, nullptr);
  expect_violation(work(nullptr), "the offsets of C are null");
  restart(CUSPARSE_SPGEMM_ALG1);
  prepare_to_copy(2);
  expect_violation(copy(), "the column indices");
}

TEST_F(GpuEmulatedSpgemmDouble, OnlyWideIndicesCountPast31Bits) {
  constexpr int n = 50'000;
  const auto query_an_outer_product = [&]<class I>(I /*index*/) {
    std::vector<I> rising(n + 1);
    std::iota(rising.begin(), rising.end(), 0);
    a = matrix<I>(1, rising, std::vector<I>(n, 0));
    rising.pop_back();
    b = matrix<I>(n, {0, n}, rising);
    restart(CUSPARSE_SPGEMM_ALG1, n, sizeof(I) == 8);
    return work(nullptr);
  };
  EXPECT_EQ(query_an_outer_product(std::int32_t{}), CUSPARSE_STATUS_INSUFFICIENT_RESOURCES);
  EXPECT_EQ(query_an_outer_product(std::int64_t{}), success);
}

TEST_F(GpuEmulatedSpgemmDouble, MisbehaviourHitsOnlyWhatItNames) {
  emulator::misbehave({SpgemmFault::alloc_failed, SpgemmStage::work, 2});
  emulator::misbehave({SpgemmFault::alloc_failed, SpgemmStage::compute, 0, 2});
  emulator::misbehave({SpgemmFault::unsorted_rows, SpgemmStage::copy, 1, 1, 1});
  for (const Indices& expected : {Indices{1, 0, 1}, Indices{0, 1, 1}}) {
    restart(CUSPARSE_SPGEMM_ALG1);
    prepare_to_copy();
    ASSERT_EQ(copy(), success);
    EXPECT_EQ(download(columns, 3), expected);
  }
  emulator::misbehave({SpgemmFault::negative_nnz, SpgemmStage::get_size});
  restart(CUSPARSE_SPGEMM_ALG3);
  prepare_to_copy();
  EXPECT_EQ(entries, -1833421600);
}

TEST_F(GpuEmulatedSpgemmDouble, TheChosenAllocationIsRefused) {
  emulator::clear_calls();
  emulator::refuse_allocation(1);
  allocate(8);
  CUdeviceptr address = 0;
  EXPECT_EQ(driver().cuMemAlloc.unchecked(&address, 8), CUDA_ERROR_OUT_OF_MEMORY);
  allocate(8);
}

}  // namespace sparsefuse_test::spgemm_emulator_test
