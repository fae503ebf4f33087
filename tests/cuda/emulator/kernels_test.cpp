// How the emulator runs kernels, and the mistakes in them that it catches.

#include "cuda/emulator/emulated_driver.hpp"

namespace sparsefuse_test::emulator_test {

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

TEST_F(GpuEmulatedLibraries, ThreadsCountMatchAndUseAtomics) {
  float* const data = allocate(280);
  ASSERT_EQ(launch("tally", 1, 40, data), CUDA_SUCCESS);
  EXPECT_THAT(download(data + 35, 7), ElementsAre(14, 39, 24, 1, 8, 3, 1)) << "thread 5";
  EXPECT_THAT(download(data + 231, 7), ElementsAre(14, 39, 24, 1, 2, 33, 0)) << "thread 33";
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

}  // namespace sparsefuse_test::emulator_test
