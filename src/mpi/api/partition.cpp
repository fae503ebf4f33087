#include <fmt/format.h>

#include "api/tensors/tensors.hpp"
#include "dsl/mpi.hpp"
#include "graph/sizes/distribution.hpp"
#include "mpi/api/even_runs.hpp"
#include "mpi/ranks/communicator.hpp"
#include "support/index_arithmetic.hpp"

namespace dsl {
namespace detail {
namespace {

std::vector<Index> even_cuts(std::span<const Index> extents) {
  const Index rows = extents[0], ranks = std::ssize(extents);
  std::vector<Index> cuts = {0};
  for (Index rank = 0; rank < ranks; ++rank) {
    if (extents[rank] != rows) {
      throw ShapeError(fmt::format(
          "Partition: rank 0 gives {} rows in all, and rank {} gives {}; for each rank's own "
          "count, use Partition::from_counts",
          rows, rank, extents[rank]));
    }
    cuts.push_back(even_cut(rows, ranks, rank + 1));
  }
  return cuts;
}

std::vector<Index> cuts_of_counts(std::span<const Index> counts) {
  std::vector<Index> cuts = {0};
  for (const Index count : counts) {
    if (count > max_index - cuts.back())
      throw ShapeError(fmt::format("Partition: the ranks have more than {} rows", max_index));
    cuts.push_back(cuts.back() + count);
  }
  return cuts;
}

/// `cut` gets the number that each rank gave.
std::shared_ptr<const Partitioning> new_partitioning(
    MPI_Comm users, Index rows, std::vector<Index> (*cut)(std::span<const Index>)) {
  const auto ranks = Communicator::of(users);
  std::shared_ptr<const Partitioning> made;
  ranks->together([&] {
    if (rows < 0) throw ShapeError(fmt::format("Partition: {} rows is negative", rows));
    ranks->agree({.fingerprint = cut == even_cuts ? 1U : 2U});
    made = std::make_shared<Partitioning>(ranks, ranks->rank(), cut(ranks->all_gather({&rows, 1})),
                                          new_identity());
  });
  return made;
}

}  // namespace

Partition partition_of_rows(const Term& distributed) {
  if (distributed.distribution.rows == nullptr) {
    throw Error(fmt::format("partition_of: the rows of {} are not distributed",
                            name_or(distributed, "the operand")));
  }
  return Internals::make<Partition>(distributed.distribution.rows->shared_from_this());
}

}  // namespace detail

Partition::Partition(MPI_Comm communicator, Index rows)
    : partitioning_(detail::new_partitioning(communicator, rows, detail::even_cuts)) {}

Partition Partition::from_counts(MPI_Comm communicator, Index my_rows) {
  return Partition(detail::new_partitioning(communicator, my_rows, detail::cuts_of_counts));
}

Index Partition::begin() const { return partitioning_->begin(); }
Index Partition::end() const { return partitioning_->end(); }
Index Partition::global_size() const { return partitioning_->extent(); }

}  // namespace dsl
