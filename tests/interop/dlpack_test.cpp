// Tensors that come from other libraries through DLPack, and go to them.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <dsl/dlpack.hpp>
#include <memory>
#include <optional>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/errors.hpp"

#ifdef SPARSEFUSE_TESTS_HAVE_A_GPU
#include "emulator/emulator.hpp"
#endif

namespace sparsefuse_test {
namespace {

using DlpackNumbers = std::vector<std::int64_t>;

/// Another library's tensor, over the numbers from 0 to 11.
struct ForeignTensor {
  ForeignTensor(dsl::Device device, DlpackNumbers extents, DlpackNumbers steps = {})
      : memory(dsl::Vector<float>{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}.to(device)),
        shape(std::move(extents)),
        strides(std::move(steps)) {
    managed.dl_tensor = {memory.data(),
                         {device.is_cpu() ? kDLCPU : kDLCUDA, device.ordinal()},
                         static_cast<int>(shape.size()),
                         {kDLFloat, 32, 1},
                         shape.data(),
                         strides.empty() ? nullptr : strides.data(),
                         0};
    managed.manager_ctx = &deletions;
    managed.deleter = [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); };
  }

  template <class Tensor = dsl::Matrix<float>>
  Tensor imported() {
    return dsl::from_dlpack<Tensor>(&managed);
  }

  dsl::Vector<float> memory;
  DlpackNumbers shape, strides;
  DLManagedTensor managed = {};
  int deletions = 0;
};

struct DeleteExported {
  void operator()(DLManagedTensor* managed) const { managed->deleter(managed); }
};
using ExportedTensor = std::unique_ptr<DLManagedTensor, DeleteExported>;

/// No kernel is of interest here, so one lowering serves for each device.
std::vector<Backend> library_backends_only() {
  std::vector<Backend> all = backends();
  std::erase_if(
      all, [](const Backend& each) { return each.options.lowering != dsl::Lowering::library; });
  return all;
}

SPARSEFUSE_SUITE(Dlpack, library_backends_only());

TEST_P(Dlpack, Shares16BitElements) {
  const auto x = dsl::Vector<dsl::bfloat16>{1, -2}.to(device());
  const ExportedTensor as_half(dsl::to_dlpack(eval(x.cast<dsl::half>())));
  EXPECT_EQ(as_half->dl_tensor.dtype.code, kDLFloat);
  EXPECT_EQ(as_half->dl_tensor.dtype.bits, 16);
  EXPECT_ERROR(dsl::Error, dsl::from_dlpack<dsl::Vector<dsl::bfloat16>>(as_half.get()),
               "holds float16, not bfloat16");
  DLManagedTensor* const exported = dsl::to_dlpack(x);
  EXPECT_EQ(exported->dl_tensor.dtype.code, kDLBfloat);
  EXPECT_EQ(dsl::from_dlpack<dsl::Vector<dsl::bfloat16>>(exported).data(), x.data());
}

TEST_P(Dlpack, WithoutStridesEachRankIsRowMajor) {
  ForeignTensor one(device(), {}), line(device(), {3}), grid(device(), {2, 3}),
      stack(device(), {2, 2, 2});
  one.managed.dl_tensor.byte_offset = 7 * sizeof(float);
  EXPECT_EQ(one.imported<dsl::Scalar<float>>().value(), 7);
  EXPECT_TRUE(holds(line.imported<dsl::Vector<float>>(), oracle::vector({0, 1, 2})));
  EXPECT_TRUE(holds(grid.imported(), oracle::matrix({{0, 1, 2}, {3, 4, 5}})));
  EXPECT_TRUE(holds(stack.imported<dsl::Batch<float>>()[1], oracle::matrix({{4, 5}, {6, 7}})));
}

TEST_P(Dlpack, StridesAndTheOffsetAreHonoured) {
  ForeignTensor backwards(device(), {3}, {-2}), stack(device(), {2, 2, 3}, {1, 0, 4});
  backwards.managed.dl_tensor.byte_offset = 5 * sizeof(float);
  EXPECT_TRUE(holds(backwards.imported<dsl::Vector<float>>(), oracle::vector({5, 3, 1})));
  EXPECT_TRUE(
      holds(stack.imported<dsl::Batch<float>>()[1], oracle::matrix({{1, 5, 9}, {1, 5, 9}})));
}

TEST_P(Dlpack, AnImportWritesTheOwnersMemory) {
  ForeignTensor columns(device(), {2, 2}, {1, 2});
  const auto M = columns.imported();
  EXPECT_EQ(M.data(), columns.memory.data());
  EXPECT_EQ(M.device(), device());
  run({assign(M, matrix({{10, 20}, {30, 40}}))});
  EXPECT_TRUE(holds(columns.memory.segment(0, 5), oracle::vector({10, 30, 20, 40, 4})));
}

TEST_P(Dlpack, TheDeleterRunsOnceAfterTheLastUser) {
  ForeignTensor foreign(device(), {2, 2});
  const auto target = vector({0, 0});
  std::optional part = foreign.imported().col(1).named("part");
  std::optional<dsl::Lazy<dsl::Vector<float>>> expression = -*part;
  std::optional plan = compile(options(), assign(target, *expression));
  const dsl::Vector<float> result = eval(*expression);
  part.reset();
  expression.reset();
  plan->run();
  EXPECT_EQ(foreign.deletions, 0);
  plan.reset();
  EXPECT_EQ(foreign.deletions, 1) << "no result and no cache holds it";
  EXPECT_TRUE(holds(target, oracle::vector({-1, -3})));
  EXPECT_TRUE(holds(result, oracle::vector({-1, -3})));
}

TEST_P(Dlpack, AnEmptyTensorNeedsNoDataAndADeleterIsOptional) {
  ForeignTensor empty(device(), {0, 3});
  empty.managed.dl_tensor.data = nullptr;
  EXPECT_EQ(empty.imported().cols(), 3);
  EXPECT_EQ(empty.deletions, 1);
  empty.managed.deleter = nullptr;
  EXPECT_EQ(empty.imported().rows(), 0);
}

TEST_P(Dlpack, WhatIsRefusedStaysTheCallers) {
  ForeignTensor foreign(device(), {2, 3});
  DLTensor& tensor = foreign.managed.dl_tensor;
  const DLTensor good = tensor;
  const auto with = [&](const auto& fault) {
    tensor = good;
    fault();
    return foreign.imported();
  };
  EXPECT_ERROR(dsl::Error, foreign.imported<dsl::Matrix<double>>(), "float32, not float64");
  EXPECT_ERROR(dsl::ShapeError, foreign.imported<dsl::Vector<float>>(), "rank 2, not 1");
  EXPECT_ERROR(dsl::Error, with([&] { tensor.dtype.code = kDLInt; }), "holds int32");
  EXPECT_ERROR(dsl::Error, with([&] { tensor.dtype.lanes = 4; }), "float32x4");
  EXPECT_ERROR(dsl::Error, with([&] { tensor.byte_offset = 2; }), "not aligned");
  EXPECT_ERROR(dsl::Error, with([&] { tensor.data = nullptr; }), "null");
  EXPECT_ERROR(dsl::Error, with([&] { tensor.shape = nullptr; }), "shape is null");
  EXPECT_ERROR(dsl::DeviceError, with([&] { tensor.device = {kDLMetal, 0}; }), "type, 8,");
  EXPECT_ERROR(dsl::DeviceError, with([&] { tensor.device = {kDLCUDA, 99}; }), "cuda:99");
  EXPECT_ERROR(dsl::ShapeError, with([&] { foreign.shape[0] = -2; }), "-2");
  EXPECT_ERROR(dsl::ShapeError, with([&] { std::ranges::fill(foreign.shape, Index{1} << 40); }),
               "1099511627776");
  EXPECT_ERROR(dsl::Error, dsl::from_dlpack<dsl::Matrix<float>>(nullptr), "null");
  EXPECT_EQ(foreign.deletions, 0);
}

TEST_P(Dlpack, AnExportDescribesTheTensorsOwnMemory) {
  const auto expect_exported = [](const auto& tensor, const DlpackNumbers& shape,
                                  const DlpackNumbers& strides) {
    const ExportedTensor exported(dsl::to_dlpack(tensor));
    const DLTensor& seen = exported->dl_tensor;
    EXPECT_EQ(static_cast<char*>(seen.data) + seen.byte_offset, static_cast<void*>(tensor.data()));
    EXPECT_EQ(seen.device.device_type, device().is_cpu() ? kDLCPU : kDLCUDA);
    EXPECT_EQ(seen.dtype.code, kDLFloat);
    EXPECT_EQ(seen.dtype.bits, 8 * sizeof(*tensor.data()));
    EXPECT_EQ(seen.dtype.lanes, 1);
    EXPECT_EQ(DlpackNumbers(seen.shape, seen.shape + seen.ndim), shape);
    EXPECT_EQ(DlpackNumbers(seen.strides, seen.strides + seen.ndim), strides);
  };
  const auto B = dsl::Batch<double>::zeros(2, 3, 4, device());
  expect_exported(B, {2, 3, 4}, {12, 4, 1});
  expect_exported(B[1].block(1, 1, 2, 3), {2, 3}, {4, 1});
  expect_exported(B[1].col(2), {3}, {4});
  expect_exported(dsl::Scalar<float>(1, device()), {}, {});
}

TEST_P(Dlpack, AnExportHoldsTheStorageUntilItsDeleterRuns) {
  std::optional M = matrix({{1, 2}, {3, 4}});
  const std::weak_ptr<void> storage = dsl::detail::Internals::term(*M)->array.owner;
  DLManagedTensor* const exported = dsl::to_dlpack(*M);
  M.reset();
  ASSERT_FALSE(storage.expired());
  EXPECT_TRUE(
      holds(dsl::from_dlpack<dsl::Matrix<float>>(exported), oracle::matrix({{1, 2}, {3, 4}})));
  EXPECT_TRUE(storage.expired());
}

TEST_P(Dlpack, AReadOnlyViewIsNotExported) {
  const auto v = vector({1, 2});
  const float* const fixed = v.data();
  EXPECT_ERROR(dsl::Error, dsl::to_dlpack(dsl::Vector<float>::view(fixed, 2, 1, device())),
               "read-only", ".clone()");
}

#ifdef SPARSEFUSE_TESTS_HAVE_A_GPU
bool has_waited_since_the_last_launch() {
  const std::vector<std::string> calls = emulator::calls();
  const auto launch = std::find(calls.rbegin(), calls.rend(), "cuLaunchKernel");
  const auto waits = [](const std::string& call) { return call.ends_with("Synchronize"); };
  return launch != calls.rend() && std::any_of(calls.rbegin(), launch, waits);
}

TEST(GpuEmulatedDlpack, MemoryChangesHandsOnlyWhenTheWorkOnItIsDone) {
  if (!gpu_is_emulated()) GTEST_SKIP() << "this looks inside the emulator";
  ForeignTensor foreign(dsl::cuda(1), {2, 2});
  foreign.managed.deleter = [](DLManagedTensor* self) {
    *static_cast<int*>(self->manager_ctx) = has_waited_since_the_last_launch() ? 1 : -1;
  };
  const auto target = dsl::Matrix<float>::zeros(2, 2, dsl::cuda(1));
  ExportedTensor exported;  // outlives the import, as its deleter waits too
  {
    const auto M = foreign.imported();
    const dsl::Plan plan = compile({.lowering = dsl::Lowering::library}, assign(target, -M));
    plan.run();
    ASSERT_FALSE(has_waited_since_the_last_launch());
    exported.reset(dsl::to_dlpack(target));
    EXPECT_EQ(exported->dl_tensor.device.device_id, 1);
    EXPECT_TRUE(has_waited_since_the_last_launch());
    plan.run();
  }
  EXPECT_EQ(foreign.deletions, 1);
}
#endif

}  // namespace
}  // namespace sparsefuse_test
