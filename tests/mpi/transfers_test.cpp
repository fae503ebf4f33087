#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <limits>
#include <random>

#include "fixtures/errors.hpp"
#include "mpi/traffic.hpp"
#include "mpi/transfer_checks.hpp"

namespace sparsefuse_test {
namespace {

using dsl::Index;
using dsl::detail::Combination;
using dsl::detail::DType;

class HostTransfers : public testing::Test {
 protected:
  template <class T>
  std::vector<T> reduced(std::vector<T> terms, Combination combination) const {
    const auto transfer =
        new_all_reduce(*ranks, queue,
                       {{reinterpret_cast<std::byte*>(terms.data()), std::ssize(terms),
                         sizeof(T) == 4 ? DType::f32 : DType::f64, combination}});
    transfer->start();
    transfer->finish();
    return terms;
  }

  const std::shared_ptr<const dsl::detail::Communicator> ranks =
      dsl::detail::Communicator::of(MPI_COMM_WORLD);
  const dsl::detail::Queue& queue = dsl::detail::queue_for(dsl::cpu());
};

TEST_F(HostTransfers, AnExchangeSendsJustItsMessagesEachTime) {
  const AllPairsExchange exchange(*ranks, queue);
  const Index messages = Index{2} * (world_size() - 1), bytes = AllPairsExchange::bytes();
  EXPECT_EQ(exchange.transfer->workspace_bytes(), 0);
  for (const int round : {1, 2}) {
    EXPECT_EQ(mpi_traffic_during([&] { EXPECT_TRUE(exchange.works(round)); }),
              (MpiTraffic{messages, bytes, messages, bytes}));
  }
}

TEST_F(HostTransfers, PlacesThatAreReadMeanwhileChangeOnlyAtTheFinish) {
  const AllPairsExchange exchange(*ranks, queue, true), later(*ranks, queue);
  exchange.start(1);
  EXPECT_TRUE(later.works(2));
  EXPECT_TRUE(exchange.received.read() == AllPairsExchange::untouched());
  exchange.transfer->finish();
  EXPECT_TRUE(exchange.has_delivered(1));
  EXPECT_EQ(exchange.transfer->workspace_bytes(), AllPairsExchange::bytes());
}

TEST_F(HostTransfers, OneThatARankAbandonsHoldsUpNoOther) {
  const auto abandon = [&] {
    const AllPairsExchange exchange(*ranks, queue);
    exchange.start(1);
    if (is_last_rank()) throw dsl::MemoryError("midway");
    exchange.transfer->finish();
    EXPECT_TRUE(exchange.has_delivered(1));
  };
  EXPECT_ERROR(dsl::MemoryError, (ranks->together(abandon), 0), "midway");
  EXPECT_TRUE(AllPairsExchange(*ranks, queue).works(2));
}

TEST_F(HostTransfers, AMixIsOneAllReduceOfTheWidestType) {
  const MixedAllReduce mixed(*ranks, queue);
  const MpiTraffic one = {.all_reduces = 1, .all_reduce_bytes = 64};
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(mpi_traffic_during([&] { mixed.start(), mixed.transfer->finish(); }),
              world_size() > 1 ? one : MpiTraffic{});
    mixed.expect_results();
  }
}

TEST_F(HostTransfers, FloatsAloneStayFloats) {
  const MpiTraffic traffic = mpi_traffic_during(
      [&] { EXPECT_EQ(reduced<float>({1, 0, 0}, Combination::sum)[0], world_size()); });
  EXPECT_EQ(traffic.all_reduce_bytes, world_size() > 1 ? 12 : 0);
}

TEST_F(HostTransfers, ANanOnAnyRankIsTheResult) {
  std::vector<double> terms(world_size(), std::numeric_limits<double>::infinity());
  terms[world_rank()] = std::nan("");
  for (const auto how : {Combination::sum, Combination::max, Combination::min, Combination::norm}) {
    for (const double result : reduced(terms, how)) EXPECT_TRUE(std::isnan(result));
  }
}

TEST_F(HostTransfers, NormsHoldAtAnyScale) {
  const double root = std::sqrt(world_size());
  const auto doubles = reduced<double>({1e300, 1e-300, 0}, Combination::norm);
  EXPECT_DOUBLE_EQ(doubles[0], 1e300 * root);
  EXPECT_DOUBLE_EQ(doubles[1], 1e-300 * root);
  EXPECT_EQ(doubles[2], 0);
  EXPECT_FLOAT_EQ(reduced<float>({1e30F}, Combination::norm)[0], static_cast<float>(1e30 * root));
}

TEST_F(HostTransfers, EveryRankAndEveryRunGetTheSameBits) {
  std::mt19937 draws(world_rank());
  // MPI has other algorithms for long arrays.
  for (const std::size_t length : {8, 50'000}) {
    std::vector<double> terms(length);
    for (double& term : terms) term = std::lognormal_distribution<>(0, 10)(draws);
    terms[0] = is_last_rank() ? -0.0 : 0.0;
    terms[1] = std::nan(std::to_string(world_rank() + 1).c_str());
    for (const auto how :
         {Combination::sum, Combination::max, Combination::min, Combination::norm}) {
      const std::vector<double> mine = reduced(terms, how);
      std::vector<double> first_ranks = reduced(terms, how);
      MPI_Bcast(first_ranks.data(), static_cast<int>(length), MPI_DOUBLE, 0, MPI_COMM_WORLD);
      EXPECT_TRUE(std::ranges::equal(as_bytes(std::span(mine)), as_bytes(std::span(first_ranks))));
    }
  }
}

/// Rank 0 has more bytes than an `int` counts, and rank 1 gets them. Only the marks are written, so
/// only rank 1 needs the memory.
class HugeTransfers : public HostTransfers {
 protected:
  static constexpr Index size = (Index{1} << 31) + 4099;
  static constexpr std::array<Index, 5> marks = {0, (1 << 30) - 1, 1 << 30, Index{1} << 31,
                                                 size - 1};

  void SetUp() override {
    if (world_size() != 2) GTEST_SKIP();
    memory_.reset(std::calloc(size, 1), std::free);
    for (std::size_t mark = 0; world_rank() == 0 && mark < marks.size(); ++mark)
      data()[marks[mark]] = static_cast<std::byte>(mark + 1);
  }

  std::byte* data() const { return static_cast<std::byte*>(memory_.get()); }

  void expect_marks() const {
    for (std::size_t mark = 0; mark < marks.size(); ++mark)
      EXPECT_EQ(static_cast<std::size_t>(data()[marks[mark]]), mark + 1);
  }

 private:
  std::shared_ptr<void> memory_;
};

TEST_F(HugeTransfers, AMessageAndAGatherArriveWhole) {
  dsl::detail::Messages messages;
  (world_rank() == 0 ? messages.sent : messages.received)
      .push_back({1 - world_rank(), data(), size});
  const auto transfer = new_exchange(*ranks, queue, messages);
  transfer->start();
  transfer->finish();
  expect_marks();

  for (const Index mark : marks) data()[mark] = world_rank() == 0 ? data()[mark] : std::byte{};
  ranks->all_gather_in_place(data(), std::array{Index{0}, size, size});
  expect_marks();
}

}  // namespace
}  // namespace sparsefuse_test
