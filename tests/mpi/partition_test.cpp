#include <gtest/gtest.h>

#include <dsl/mpi.hpp>
#include <limits>

#include "fixtures/errors.hpp"
#include "mpi/world.hpp"

namespace sparsefuse_test {
namespace {

TEST(Partitions, EvenRunsGiveTheFirstRanksARowMore) {
  for (const dsl::Index n : {0, 1, 2, 7, 12}) {
    // Dealt out like cards.
    std::vector<dsl::Index> counts(world_size());
    for (dsl::Index row = 0; row < n; ++row) ++counts[row % world_size()];
    dsl::Index first = 0;
    for (int rank = 0; rank < world_rank(); ++rank) first += counts[rank];

    const dsl::Partition rows(MPI_COMM_WORLD, n);
    EXPECT_EQ(rows.begin(), first);
    EXPECT_EQ(rows.size(), counts[world_rank()]);
    EXPECT_EQ(rows.global_size(), n);
  }
}

TEST(Partitions, RanksMayGiveTheirOwnCounts) {
  const dsl::Index unit = dsl::Index{1} << 40, rank = world_rank(), ranks = world_size();
  const auto rows = dsl::Partition::from_counts(MPI_COMM_WORLD, rank * unit);
  EXPECT_EQ(rows.begin(), rank * (rank - 1) / 2 * unit);
  EXPECT_EQ(rows.end(), rank * (rank + 1) / 2 * unit);
  EXPECT_EQ(rows.global_size(), ranks * (ranks - 1) / 2 * unit);
}

TEST(Partitions, ANegativeCountOnOneRankIsAnErrorOnAll) {
  const dsl::Index rows = world_rank() == world_size() - 1 ? -3 : 5;
  EXPECT_ERROR(dsl::ShapeError, dsl::Partition(MPI_COMM_WORLD, rows), "Partition", "-3");
  EXPECT_ERROR(dsl::ShapeError, dsl::Partition::from_counts(MPI_COMM_WORLD, rows), "-3");
}

TEST(Partitions, RanksThatDisagreeGetAnError) {
  if (world_size() == 1) GTEST_SKIP();
  EXPECT_ERROR(dsl::ShapeError, dsl::Partition(MPI_COMM_WORLD, 10 + world_rank()),
               "rank 0 gives 10", "rank 1 gives 11", "from_counts");
  EXPECT_ERROR(dsl::ShapeError,
               world_rank() == 0 ? dsl::Partition(MPI_COMM_WORLD, 4)
                                 : dsl::Partition::from_counts(MPI_COMM_WORLD, 4),
               "not making the same calls");
}

TEST(Partitions, TooManyRowsAreAnError) {
  constexpr dsl::Index most = std::numeric_limits<dsl::Index>::max();
  EXPECT_EQ(dsl::Partition(MPI_COMM_WORLD, most).global_size(), most);
  if (world_size() == 1) return;
  EXPECT_ERROR(dsl::ShapeError, dsl::Partition::from_counts(MPI_COMM_WORLD, most / 2 + 1),
               "more than 9223372036854775807 rows");
}

TEST(Partitions, NeedAnOrdinaryCommunicator) {
  EXPECT_ERROR(dsl::Error, dsl::Partition(MPI_COMM_NULL, 4), "MPI_COMM_NULL");
  if (world_size() == 1) return;
  const bool is_first = world_rank() == 0;
  MPI_Comm group = MPI_COMM_NULL, joined = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, is_first ? 0 : 1, 0, &group);
  MPI_Intercomm_create(group, 0, MPI_COMM_WORLD, is_first ? 1 : 0, 0, &joined);
  EXPECT_ERROR(dsl::Error, dsl::Partition(joined, 4), "intercommunicator");
  MPI_Comm_free(&joined);
  MPI_Comm_free(&group);
}

}  // namespace
}  // namespace sparsefuse_test
