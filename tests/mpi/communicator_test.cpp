#include "mpi/ranks/communicator.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <dsl/mpi.hpp>
#include <numeric>
#include <optional>

#include "fixtures/errors.hpp"
#include "mpi/traffic.hpp"
#include "mpi/world.hpp"

namespace sparsefuse_test {
namespace {

using dsl::Index;
using dsl::detail::Communicator;

std::shared_ptr<const Communicator> all_ranks() { return Communicator::of(MPI_COMM_WORLD); }

/// What every rank catches, as exactly an `Expected`, when the last one throws.
template <class Expected, class Thrown>
Expected caught_everywhere(const Thrown& thrown, const Expected& otherwise) {
  try {
    all_ranks()->together([&] {
      if (is_last_rank()) std::rethrow_exception(std::make_exception_ptr(thrown));
    });
    ADD_FAILURE() << "nothing was thrown";
  } catch (const Expected& error) {
    EXPECT_EQ(typeid(error), typeid(Expected));
    return error;
  }
  return otherwise;
}

std::string from_last_rank(const std::string& message) {
  return is_last_rank() ? message : fmt::format("on rank {}: {}", world_size() - 1, message);
}

template <class... Errors>
void expect_to_keep_their_types() {
  for (const std::string& message : {std::string(), std::string(5000, 'x') + "!"}) {
    for (const std::string& caught :
         {std::string(caught_everywhere(Errors(message), Errors("none")).what())...})
      EXPECT_EQ(caught, from_last_rank(message));
  }
}

TEST(Agreements, TakeOneAllReduce) {
  const auto ranks = all_ranks();
  EXPECT_EQ(mpi_traffic_during([&] { ranks->together([] {}); }),
            MpiTraffic{.agreements = world_size() > 1 ? 1 : 0});
}

TEST(Agreements, TellWhetherAnyRankRaisedItsHand) {
  EXPECT_FALSE(all_ranks()->agree());
  EXPECT_TRUE(all_ranks()->agree({.raises_hand = is_last_rank()}));
}

TEST(Agreements, CompareEveryBitOfTheFingerprints) {
  EXPECT_NO_THROW(all_ranks()->agree({.fingerprint = ~std::uint64_t{5}}));
  if (world_size() == 1) return;
  for (const int bit : {0, 31, 32, 63}) {
    const std::uint64_t mine = is_last_rank() ? std::uint64_t{1} << bit : 0;
    EXPECT_ERROR(dsl::ShapeError, all_ranks()->agree({mine, "they differ"}), "they differ");
  }
}

TEST(Failures, KeepTheirTypesAndMessages) {
  expect_to_keep_their_types<dsl::Error, dsl::ShapeError, dsl::IndexError, dsl::MemoryError,
                             dsl::FileError, dsl::DeviceError, dsl::CompileError>();
}

TEST(Failures, KeepTheirFields) {
  const auto stalled = caught_everywhere(dsl::ConvergenceError("stalled", Index{1} << 40, 0.25),
                                         dsl::ConvergenceError("", 0, 0));
  EXPECT_EQ(stalled.what(), from_last_rank("stalled"));
  EXPECT_EQ(stalled.iterations(), Index{1} << 40);
  EXPECT_EQ(stalled.residual(), 0.25);

  std::vector<int> infos(3000);
  std::iota(infos.begin() + 7, infos.end(), 1);
  const auto singular = caught_everywhere(dsl::FactorizationError("singular", 7, infos),
                                          dsl::FactorizationError("", 0, {}));
  EXPECT_EQ(singular.index(), 7);
  EXPECT_EQ(singular.infos(), infos);
}

TEST(Failures, OfOtherTypesBecomeTheLibrarys) {
  EXPECT_TRUE(
      mentions(caught_everywhere(std::bad_alloc(), dsl::MemoryError("")).what(), {"memory"}));
  EXPECT_EQ(caught_everywhere(std::out_of_range("far"), dsl::Error("")).what(),
            from_last_rank("far"));
  EXPECT_TRUE(mentions(caught_everywhere(42, dsl::Error("")).what(), {"unknown type"}));
}

TEST(Failures, OfSeveralRanksGiveThatOfTheLowest) {
  const int lowest = std::max(0, world_size() - 2);
  const auto fail = [&] {
    if (world_rank() == lowest) throw dsl::IndexError("first");
    if (world_rank() > lowest) throw dsl::FileError("second");
  };
  const std::string expected =
      world_rank() == lowest ? "first" : fmt::format("on rank {}: first", lowest);
  EXPECT_ERROR(dsl::IndexError, (all_ranks()->together(fail), 0), expected);
}

TEST(Failures, MeetTheOthersAtTheirNextAgreementAndAreSharedOnce) {
  const auto ranks = all_ranks();
  const auto gather_unless_last = [&] {
    ranks->together([&] {
      if (is_last_rank()) throw dsl::ShapeError("early");
      ranks->all_gather(std::vector<Index>{1, 2});
      ADD_FAILURE() << "the gather went ahead";
    });
  };
  const MpiTraffic traffic = mpi_traffic_during(
      [&] { EXPECT_ERROR(dsl::ShapeError, (ranks->together(gather_unless_last), 0), "early"); });
  EXPECT_EQ(traffic.agreements, world_size() > 1 ? 1 : 0);
  EXPECT_NO_THROW(ranks->agree());
}

TEST(Gathers, GiveTheNumbersOfEachRankInTurn) {
  std::vector<Index> expected;
  for (Index rank = 0; rank < world_size(); ++rank)
    expected.insert(expected.end(), {rank, -(rank << 40)});
  EXPECT_EQ(all_ranks()->all_gather(std::span(expected).subspan(std::size_t{2} * world_rank(), 2)),
            expected);
  EXPECT_TRUE(all_ranks()->all_gather({}).empty());
}

TEST(Gathers, OfDifferentSizesAreAnError) {
  if (world_size() == 1) GTEST_SKIP();
  EXPECT_ERROR(dsl::ShapeError, all_ranks()->all_gather(std::vector<Index>(world_rank())),
               "not gathering the same");
}

TEST(Gathers, FillInUnevenRuns) {
  std::vector<Index> cuts = {0};
  std::vector<std::byte> whole, expected;
  for (int rank = 0; rank < world_size(); ++rank) {
    cuts.push_back(cuts.back() + Index{rank} * 70001);
    expected.resize(cuts.back(), static_cast<std::byte>(rank + 1));
    whole.resize(cuts.back(), static_cast<std::byte>(rank == world_rank() ? rank + 1 : 0));
  }
  all_ranks()->all_gather_in_place(whole.data(), cuts);
  EXPECT_TRUE(whole == expected);
}

TEST(Gathers, AllToAllDeliversEachList) {
  const auto add_list = [](Communicator::Lists& lists, Index from, Index to) {
    lists.counts.push_back((2 * from + to + 1) % 3);
    for (Index at = 0; at < lists.counts.back(); ++at)
      lists.items.push_back(100 * from + 10 * to + at);
  };
  Communicator::Lists sent, expected;
  for (int other = 0; other < world_size(); ++other) {
    add_list(sent, world_rank(), other);
    add_list(expected, other, world_rank());
  }
  const Communicator::Lists received = all_ranks()->all_to_all(sent);
  EXPECT_EQ(received.counts, expected.counts);
  EXPECT_EQ(received.items, expected.items);
}

TEST(Communicators, AreMadeOnceWhicheverRanksStillHoldThem) {
  const FreshWorld world;
  auto held = Communicator::of(world.handle);
  const Communicator* const first = held.get();
  if (world_rank() == 0) held.reset();
  EXPECT_EQ(mpi_traffic_during([&] { EXPECT_EQ(Communicator::of(world.handle).get(), first); }),
            MpiTraffic{});
  EXPECT_NE(first, all_ranks().get());
}

TEST(Communicators, OutliveTheUsersAndEndOnEachRankAtItsOwnTime) {
  auto ranks = Communicator::of(FreshWorld().handle);
  const std::weak_ptr<const Communicator> watched = ranks;
  EXPECT_TRUE(ranks->agree({.raises_hand = is_last_rank()}));
  if (world_rank() == 0) ranks.reset();
  EXPECT_NO_THROW(Communicator::of(FreshWorld().handle)->agree());
  ranks.reset();
  EXPECT_TRUE(watched.expired());
}

TEST(Communicators, LeaveTheUsersMessagesAlone) {
  const FreshWorld world;
  const auto ranks = Communicator::of(world.handle);
  int received = 0;
  const int sent = 7;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, world.handle, &request);
  ranks->all_to_all({std::vector<Index>(world_size(), 1), std::vector<Index>(world_size(), 9)});
  MPI_Send(&sent, 1, MPI_INT, world_rank(), 0, world.handle);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT_EQ(received, sent);
}

/// This program's statics are made before MPI starts, and destroyed after it has ended.
struct OutsideMpi {
  static std::string error_of_a_partition() {
    try {
      return std::to_string(dsl::Partition(MPI_COMM_WORLD, 3).size());
    } catch (const dsl::Error& error) {
      return error.what();
    }
  }

  ~OutsideMpi() {
    if (!survivor) return;
    survivor.reset();
    if (error_of_a_partition().starts_with("MPI has ended")) return;
    std::fputs("a partition after MPI_Finalize did not give its error\n", stderr);
    std::_Exit(1);
  }

  std::string error_before = error_of_a_partition();
  std::optional<dsl::Partition> survivor;
} outside_mpi;

TEST(Communicators, NeedMpiToBeRunningButMayOutliveIt) {
  EXPECT_TRUE(mentions(outside_mpi.error_before, {"MPI_Init"}));
  outside_mpi.survivor.emplace(FreshWorld().handle, 5);
}

}  // namespace
}  // namespace sparsefuse_test
