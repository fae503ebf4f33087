#include <gtest/gtest.h>

#include <cstdlib>

#include "cuda/traffic.hpp"
#include "fixtures/errors.hpp"
#include "fixtures/gpu.hpp"
#include "mpi/gpu_nccl.hpp"
#include "mpi/traffic.hpp"
#include "mpi/transfer_checks.hpp"
#include "runtime/cuda/driver/nccl_api.hpp"
#include "runtime/cuda/gpu_queue.hpp"

#if __has_include(<nccl.h>)
#include <nccl.h>
#endif

namespace sparsefuse_test {
namespace {

using dsl::detail::Communicator;
using dsl::detail::queue_for;

#ifdef NCCL_MAJOR
namespace declared = dsl::detail::cuda_api::nccl;

static_assert(sizeof(declared::UniqueId) == sizeof(ncclUniqueId));
static_assert(static_cast<int>(declared::Type::uint8) == ncclUint8);
static_assert(static_cast<int>(declared::Status::success) == ncclSuccess &&
              static_cast<int>(declared::Status::cuda_error) == ncclUnhandledCudaError &&
              static_cast<int>(declared::Status::system_error) == ncclSystemError &&
              static_cast<int>(declared::Status::internal_error) == ncclInternalError &&
              static_cast<int>(declared::Status::invalid_argument) == ncclInvalidArgument &&
              static_cast<int>(declared::Status::invalid_usage) == ncclInvalidUsage &&
              static_cast<int>(declared::Status::remote_error) == ncclRemoteError);

/// With NCCL's own types in place of ours, each call has the signature in its header.
namespace real_signatures {
struct nccl {
  using Communicator = ncclComm_t;
  using UniqueId = ncclUniqueId;
  using Status = ncclResult_t;
  using Type = ncclDataType_t;
};
#define SPARSEFUSE_CHECK_SIGNATURE(function, ...) \
  static_assert(std::is_same_v<decltype(::function), ncclResult_t(__VA_ARGS__)>);
SPARSEFUSE_NCCL_CALLS(SPARSEFUSE_CHECK_SIGNATURE)
#undef SPARSEFUSE_CHECK_SIGNATURE
}  // namespace real_signatures
#endif

constexpr std::string_view pinned_route = "MPI, through pinned memory";

class GpuRoutes : public testing::Test {
 protected:
  void SetUp() override {
    if (!gpu_is_emulated()) GTEST_SKIP();
  }
  void TearDown() override { emulator::set_stream_order(emulator::StreamOrder::latest); }

  /// Connects, and has an exchange work.
  std::string_view working_route(dsl::Device card) const {
    ranks->connect(card);
    const AllPairsExchange exchange(*ranks, queue_for(card));
    EXPECT_TRUE(exchange.works(1));
    return exchange.transfer->route();
  }

  std::shared_ptr<const Communicator> ranks = Communicator::of(FreshWorld().handle);
};

TEST_F(GpuRoutes, OneRankThatLacksNcclKeepsAllOffIt) {
  const auto wiring = is_last_rank() ? GpuWiring::no_nccl : GpuWiring::nccl;
  EXPECT_EQ(working_route(wire_gpus(wiring)), pinned_route);
}

TEST_F(GpuRoutes, SoDoesOneThatIsToldNotToUseIt) {
  if (is_last_rank()) setenv("SPARSEFUSE_NO_NCCL", "1", 1);
  EXPECT_EQ(working_route(wire_gpus(GpuWiring::nccl)), pinned_route);
  unsetenv("SPARSEFUSE_NO_NCCL");
}

TEST_F(GpuRoutes, SoDoesOneThatFailsToJoinWhileOthersWaitForIt) {
  if (world_size() == 1) GTEST_SKIP();
  if (is_last_rank()) emulator::fail_nccl_join();
  emulator::stall_nccl_joins(world_rank() == 0);
  EXPECT_EQ(working_route(wire_gpus(GpuWiring::nccl)), pinned_route);
  emulator::stall_nccl_joins(false);
}

TEST_F(GpuRoutes, NcclIsJoinedOnceAndLeftWithTheCommunicator) {
  if (world_size() == 1) GTEST_SKIP();
  const auto before = emulator::nccl_use().communicators;
  for (int time = 0; time < 2; ++time) EXPECT_EQ(working_route(wire_gpus(GpuWiring::nccl)), "NCCL");
  EXPECT_EQ(emulator::nccl_use().communicators, before + 1);
  ranks.reset();
  EXPECT_EQ(emulator::nccl_use().communicators, before);
}

TEST_F(GpuRoutes, TheEmulatedNcclSendsStaleBytesUnlessItFollowsTheQueue) {
  if (world_size() == 1) GTEST_SKIP();
  const dsl::Device card = wire_gpus(GpuWiring::nccl);
  ranks->connect(card);
  const AllPairsExchange exchange(*ranks, queue_for(card));
  EXPECT_TRUE(exchange.works(1));
  emulator::clear_calls();
  emulator::ignore_event_wait(0);
  exchange.start(2);
  exchange.transfer->finish();
  EXPECT_TRUE(exchange.has_delivered(1));
}

TEST_F(GpuRoutes, ARankDrivesOneCard) {
  const dsl::Device card = wire_gpus(GpuWiring::shared_card);
  EXPECT_ERROR(dsl::DeviceError, (ranks->connect(is_last_rank() ? dsl::cuda(9) : card), 0),
               "cuda:9");
  ranks->connect(card);
  EXPECT_ERROR(dsl::DeviceError, (ranks->connect(is_last_rank() ? dsl::cuda(1) : card), 0),
               "one card", "cuda:0", "cuda:1");
  if (world_size() == 1) return;
  EXPECT_ERROR(dsl::Error, (ranks->connect(is_last_rank() ? dsl::cpu() : card), 0), "on a GPU");
}

class GpuTransfers : public GpuRoutes, public testing::WithParamInterface<GpuWiring> {
 protected:
  void SetUp() override {
    GpuRoutes::SetUp();
    if (!IsSkipped()) ranks->connect(card);
  }

  static bool uses_nccl() { return GetParam() == GpuWiring::nccl && world_size() > 1; }
  const dsl::detail::Queue& queue() const { return queue_for(card); }

  const dsl::Device card = wire_gpus(GetParam());
};

INSTANTIATE_TEST_SUITE_P(, GpuTransfers,
                         testing::Values(GpuWiring::shared_card, GpuWiring::no_nccl,
                                         GpuWiring::nccl),
                         testing::PrintToStringParamName());

TEST_P(GpuTransfers, AnExchangeTakesItsRouteAndNoOther) {
  const AllPairsExchange exchange(*ranks, queue());
  EXPECT_EQ(exchange.transfer->route(), uses_nccl() ? "NCCL" : pinned_route);
  const auto nccl_before = emulator::nccl_use().sent_bytes;
  emulator::Traffic start, finish;
  const MpiTraffic mpi = mpi_traffic_during([&] {
    start = traffic_during([&] { exchange.transfer->start(); });
    finish = traffic_during([&] { exchange.transfer->finish(); });
  });
  EXPECT_TRUE(exchange.has_delivered(0));

  const dsl::Index all = AllPairsExchange::bytes(), staged = uses_nccl() ? 0 : all;
  EXPECT_EQ(emulator::nccl_use().sent_bytes - nccl_before, all - staged);
  EXPECT_EQ(mpi.bytes, staged);
  EXPECT_EQ(start.bytes_to_host, staged);
  EXPECT_EQ(finish.bytes_to_device, staged);
  EXPECT_EQ(start.waits, 0);
  EXPECT_LE(finish.waits, 1);
}

TEST_P(GpuTransfers, TheyOverlapEachOtherInAnyOrderOfTheGpus) {
  using enum emulator::StreamOrder;
  const AllPairsExchange first(*ranks, queue()), second(*ranks, queue(), true);
  const MixedAllReduce mixed(*ranks, queue());
  int round = 0;
  for (const auto order : {latest, earliest, shuffled}) {
    emulator::set_stream_order(order, world_rank());
    second.received.write(AllPairsExchange::untouched());
    first.start(++round);
    second.start(round + 5);
    mixed.start();
    mixed.transfer->finish();
    first.transfer->finish();
    EXPECT_TRUE(second.received.read() == AllPairsExchange::untouched());
    second.transfer->finish();
    EXPECT_TRUE(first.has_delivered(round));
    EXPECT_TRUE(second.has_delivered(round + 5));
    mixed.expect_results();
  }
}

TEST_P(GpuTransfers, AFinishDoesNotWaitForTheWorkSinceTheStart) {
  const AllPairsExchange exchange(*ranks, queue());
  const auto& gpu = static_cast<const dsl::detail::GpuQueue&>(queue());
  bool has_run = false;
  exchange.start(1);
  gpu.stream.submit([&](CUstream stream) {
    gpu.context.driver.cuLaunchHostFunc(
        stream, [](void* flag) { *static_cast<bool*>(flag) = true; }, &has_run);
  });
  exchange.transfer->finish();
  EXPECT_FALSE(has_run);
  gpu.wait();
  EXPECT_TRUE(has_run);
}

TEST_P(GpuTransfers, TheyFollowTheCallersStream) {
  const AllPairsExchange exchange(*ranks, queue());
  const auto stream = new_stream(static_cast<const dsl::detail::GpuQueue&>(queue()).context,
                                 CU_STREAM_NON_BLOCKING);
  {
    const auto scope = dsl::detail::backend_for(card).use_stream(stream.get());
    EXPECT_TRUE(exchange.works(1));
    exchange.start(2);
  }
  exchange.transfer->finish();
  EXPECT_TRUE(exchange.has_delivered(2));
}

TEST_P(GpuTransfers, ThoseThatARankAbandonsHoldUpNoOther) {
  const AllPairsExchange kept(*ranks, queue());
  const auto abandon = [&] {
    const MixedAllReduce destroyed(*ranks, queue());
    destroyed.start();
    kept.start(1);
    if (is_last_rank()) throw dsl::MemoryError("midway");
    kept.transfer->finish();
    destroyed.transfer->finish();
    EXPECT_TRUE(kept.has_delivered(1));
    destroyed.expect_results();
  };
  EXPECT_ERROR(dsl::MemoryError, (ranks->together(abandon), 0), "midway");
  EXPECT_TRUE(kept.works(2));
}

TEST_P(GpuTransfers, WhicheverCallFailsOnOneRankAllGetItsError) {
  for (std::size_t call = 0;; ++call) {
    ranks = Communicator::of(FreshWorld().handle);
    ranks->connect(card);
    const AllPairsExchange exchange(*ranks, queue(), true);
    const MixedAllReduce mixed(*ranks, queue());
    emulator::clear_calls();
    if (is_last_rank()) emulator::fail_call(call);
    std::string error;
    try {
      ranks->together([&] {
        exchange.transfer->start();
        mixed.transfer->start();
        exchange.transfer->finish();
        mixed.transfer->finish();
      });
    } catch (const dsl::DeviceError& caught) {
      error = caught.what();
    }
    const std::string failed = emulator::failed_call();
    emulator::clear_calls();
    if (!ranks->agree({.raises_hand = !failed.empty()})) return;

    EXPECT_TRUE(mentions(error, {failed + " failed with"}));
    working_route(card);
  }
}

}  // namespace
}  // namespace sparsefuse_test
