// The emulator keeps streams apart, so that work which nothing orders gives a wrong result.
#include <set>
#include <thread>

#include "cuda/emulator/emulated_driver.hpp"

namespace sparsefuse_test::emulator_test {

struct GpuEmulatedDriverStreams : GpuEmulatedLibraries {
  /// Gives 11 if the reader's stream follows the writer's, and else 1.
  template <class Order>
  float read_after_write(CUstream writer, CUstream reader, const Order& order) {
    float* const data = counting(2);
    EXPECT_EQ(start(writer, "add", data, 0, 10), CUDA_SUCCESS);
    order();
    EXPECT_EQ(start(reader, "copy", data, 1, 0), CUDA_SUCCESS);
    driver().cuCtxSynchronize();
    return download(data, 2).back();
  }

  float read_after_write(CUstream writer, CUstream reader) {
    return read_after_write(writer, reader, [] {});
  }
};

TEST_F(GpuEmulatedDriverStreams, AMissingEventGivesAWrongResult) {
  CUstream other = new_stream();
  const auto wait_for_writer = [&] { driver().cuStreamWaitEvent(other, event_on(stream), 0); };
  emulator::clear_calls();
  emulator::ignore_event_wait(1);
  EXPECT_EQ(read_after_write(stream, other, wait_for_writer), 11);
  EXPECT_EQ(read_after_write(stream, other, wait_for_writer), 1);
}

TEST_F(GpuEmulatedDriverStreams, AWaitTakesTheEventAsItWasAtTheCall) {
  CUstream other = new_stream();
  CUevent early = event_on(stream);
  EXPECT_EQ(read_after_write(stream, other,
                             [&] {
                               driver().cuStreamWaitEvent(other, early, 0);
                               driver().cuEventRecord(early, stream);
                             }),
            1);
}

TEST_F(GpuEmulatedDriverStreams, OnlyTheLegacyStreamIsOrderedWithBlockingOnes) {
  CUstream blocking = new_stream(CU_STREAM_DEFAULT);
  for (CUstream ordered : {blocking, CU_STREAM_PER_THREAD}) {
    EXPECT_EQ(read_after_write(ordered, nullptr), 11);
    EXPECT_EQ(read_after_write(CU_STREAM_LEGACY, ordered), 11);
  }
  EXPECT_EQ(read_after_write(stream, nullptr), 1);
  EXPECT_EQ(read_after_write(nullptr, stream), 1);
  EXPECT_EQ(read_after_write(blocking, new_stream(CU_STREAM_DEFAULT)), 1);
  EXPECT_EQ(read_after_write(blocking, CU_STREAM_PER_THREAD), 1);
  EXPECT_EQ(read_after_write(blocking, stream, [] { driver().cuStreamSynchronize(nullptr); }), 11);
}

TEST_F(GpuEmulatedDriverStreams, EachThreadHasItsOwnDefaultStream) {
  float* const data = counting(1);
  CUcontext context = nullptr;
  driver().cuStreamGetCtx(stream, &context);
  std::thread([&] {
    driver().cuCtxPushCurrent(context);
    start(CU_STREAM_PER_THREAD, "add", data, 0, 10);
    driver().cuCtxPopCurrent(nullptr);
  }).join();
  driver().cuStreamSynchronize(CU_STREAM_PER_THREAD);
  EXPECT_THAT(download(data, 1), ElementsAre(1));
  driver().cuCtxSynchronize();
  EXPECT_THAT(download(data, 1), ElementsAre(11));
}

TEST_F(GpuEmulatedDriverStreams, ShufflingTriesBothOrdersAndKeepsEvents) {
  CUstream other = new_stream();
  const auto wait_for_writer = [&] { driver().cuStreamWaitEvent(other, event_on(stream), 0); };
  std::set<float> unordered;
  for (std::uint64_t seed = 0; seed < 16; ++seed) {
    emulator::set_stream_order(StreamOrder::shuffled, seed);
    unordered.insert(read_after_write(stream, other));
    EXPECT_EQ(read_after_write(stream, other, wait_for_writer), 11);
  }
  EXPECT_THAT(unordered, ElementsAre(1, 11));
  emulator::set_stream_order(StreamOrder::earliest);
  EXPECT_EQ(read_after_write(stream, other), 11);
}

TEST_F(GpuEmulatedDriverStreams, WorkOutlivesItsStreamAndItsEvent) {
  CUstream dying = nullptr;
  driver().cuStreamCreate(&dying, CU_STREAM_NON_BLOCKING);
  EXPECT_EQ(read_after_write(dying, stream,
                             [&] {
                               CUevent event = nullptr;
                               driver().cuEventCreate(&event, 0);
                               driver().cuEventRecord(event, dying);
                               driver().cuStreamWaitEvent(stream, event, 0);
                               driver().cuEventDestroy(event);
                               driver().cuStreamDestroy(dying);
                             }),
            11);
}

TEST_F(GpuEmulatedDriverStreams, AnEventOrdersACopyToAnotherDevice) {
  float *const here = counting(1), *const arrived = pinned(1);
  start(stream, "add", here, 0, 10);
  CUevent written = event_on(stream);
  CUcontext first = nullptr, second = nullptr;
  driver().cuStreamGetCtx(stream, &first);
  driver().cuDevicePrimaryCtxRetain(&second, 1);
  driver().cuCtxPushCurrent(second);
  CUdeviceptr there = 0;
  driver().cuMemAlloc(&there, 4);
  const auto copy_over = [&] {
    driver().cuMemcpyPeerAsync(there, second, address_of(here), first, 4, nullptr);
    driver().cuMemcpyDtoHAsync(arrived, there, 4, nullptr);
    driver().cuCtxSynchronize();
    return *arrived;
  };
  EXPECT_EQ(copy_over(), 1);
  driver().cuStreamWaitEvent(nullptr, written, 0);
  EXPECT_EQ(copy_over(), 11);
  expect_violation(driver().cuEventRecord.unchecked(written, nullptr), "belongs to device 0");
  expect_violation(
      driver().cuMemcpyPeerAsync.unchecked(there, first, address_of(here), first, 4, nullptr),
      "not on device 0");
  driver().cuMemFree(there);
  driver().cuCtxPopCurrent(nullptr);
  driver().cuDevicePrimaryCtxRelease(1);
}

TEST_F(GpuEmulatedDriverStreams, PinnedMemoryIsReadAndWrittenWhenTheCopyRuns) {
  float *const data = allocate(2), *const staging = pinned(2);
  float pageable = staging[0] = staging[1] = 1;
  driver().cuMemcpyHtoDAsync(address_of(data), staging, 4, stream);
  driver().cuMemcpyHtoDAsync(address_of(data + 1), &pageable, 4, stream);
  driver().cuMemcpyDtoHAsync(staging + 1, address_of(data), 4, stream);
  pageable = staging[0] = 2;
  EXPECT_EQ(staging[1], 1);
  EXPECT_THAT(download(data, 2), ElementsAre(2, 1));
  EXPECT_EQ(staging[1], 2);
  expect_violation(driver().cuMemcpyDtoHAsync.unchecked(staging + 1, address_of(data), 8, stream),
                   "overruns");
}

TEST_F(GpuEmulatedDriverStreams, NothingIsFreedBeforeTheHostKnowsThatItsWorkIsDone) {
  emulator::set_stream_order(StreamOrder::earliest);
  CUdeviceptr on_device = 0;
  void* on_host = nullptr;
  driver().cuMemAlloc(&on_device, 4);
  driver().cuMemHostAlloc(&on_host, 4, 0);
  driver().cuMemcpyDtoHAsync(on_host, on_device, 4, stream);
  expect_violation(driver().cuMemFree.unchecked(on_device), "may still be running");
  expect_violation(driver().cuMemFreeHost.unchecked(on_host), "may still be running");
}

TEST_F(GpuEmulatedDriverStreams, AQuerySucceedsInTheEndAndAQueueStaysShort) {
  float *const data = counting(1), *const result = pinned(1);
  driver().cuMemcpyDtoHAsync(result, address_of(data), 4, stream);
  CUevent copied = event_on(stream);
  int refusals = 0;
  while (refusals < 100 && driver().cuEventQuery.unchecked(copied) == CUDA_ERROR_NOT_READY)
    ++refusals;
  EXPECT_THAT(refusals, testing::AllOf(testing::Gt(0), testing::Lt(100)));
  EXPECT_EQ(*result, 1);

  *result = 0;
  driver().cuMemcpyDtoHAsync(result, address_of(data), 4, stream);
  for (int n = 0; n < 2000; ++n) driver().cuMemsetD8Async(address_of(data), 0, 4, stream);
  EXPECT_EQ(*result, 1);
}

TEST_F(GpuEmulatedDriverStreams, AHostFunctionMayNotCallTheDriver) {
  CUresult status = CUDA_SUCCESS;
  const auto misuse = [](void* to) {
    *static_cast<CUresult*>(to) = driver().cuCtxSynchronize.unchecked();
  };
  SPARSEFUSE_DRIVER(cuLaunchHostFunc)(stream, misuse, &status);
  driver().cuStreamSynchronize(stream);
  expect_violation(status, "a callback");
}

TEST_F(GpuEmulatedDriverStreams, CountsBytesWaitsAndLaunches) {
  float *const data = counting(8), *const staging = pinned(8);
  emulator::clear_calls();
  driver().cuMemcpyHtoDAsync(address_of(data), staging, 12, stream);
  driver().cuMemcpyDtoHAsync(staging, address_of(data), 8, stream);
  driver().cuMemcpyDtoDAsync(address_of(data + 4), address_of(data), 16, stream);
  driver().cuMemsetD8Async(address_of(data), 0, 4, stream);
  start(stream, "add", data);
  driver().cuEventSynchronize(event_on(stream));
  EXPECT_EQ(emulator::traffic(), (Traffic{12, 8, 1, 3}));
  download(data, 1);
  EXPECT_EQ(emulator::traffic(), (Traffic{12, 12, 3, 3})) << "pageable memory costs a wait";
}

}  // namespace sparsefuse_test::emulator_test
