// The emulated driver's memory, contexts and modules, and its failures.
#include <cmath>

#include "cuda/emulator/emulated_driver.hpp"

namespace sparsefuse_test::emulator_test {

TEST_F(GpuEmulatedLibraries, KeepsTrackOfMemory) {
  float* const fresh = allocate(2);
  EXPECT_TRUE(std::isnan(download(fresh, 2)[1]));
  const CUdeviceptr first = address_of(fresh);
  expect_violation(driver().cuMemsetD8Async.unchecked(first, 0, 9, stream), "not within");
  expect_violation(driver().cuMemcpyHtoDAsync.unchecked(first, fresh, 4, stream), "not in host");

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
  EXPECT_EQ(start(stream, "copy", data), CUDA_SUCCESS);
  EXPECT_EQ(driver().cuStreamSynchronize.unchecked(stream), CUDA_ERROR_ILLEGAL_ADDRESS);
  CUdeviceptr address = 0;
  EXPECT_EQ(driver().cuMemAlloc.unchecked(&address, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
}

}  // namespace sparsefuse_test::emulator_test
