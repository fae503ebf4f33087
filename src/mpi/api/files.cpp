// Distributed tensors from files, of which each rank keeps its own rows.
#include <fmt/core.h>

#include "dsl/mpi.hpp"
#include "graph/sizes/distribution.hpp"
#include "io/read.hpp"
#include "mpi/api/even_runs.hpp"
#include "mpi/patterns/halo.hpp"
#include "mpi/ranks/communicator.hpp"

namespace dsl::detail {

TermPtr read_distributed(const std::string& path, DType dtype, Kind kind, const Partition& rows,
                         Device device) {
  const auto own_rows = [&](Index count) {
    if (count != rows.global_size()) {
      throw ShapeError(fmt::format("{}: the file has {} rows, and the partition has {}", path,
                                   count, rows.global_size()));
    }
    return io::RowRange{rows.begin(), rows.end()};
  };
  const Communicator& ranks = communicator_of(*Internals::term(rows));
  TermPtr mine;
  ranks.together([&] { mine = io::read_rows(path, dtype, kind, device, own_rows, ranks.size()); });
  return distributed_rows(mine, rows);
}

TermPtr read_distributed(const std::string& path, DType dtype, Kind kind, MPI_Comm communicator,
                         Device device) {
  const auto ranks = Communicator::of(communicator);
  // A pipe can be read only once, so the partition is made afterwards.
  Index rows = 0;
  const auto own_rows = [&](Index count) {
    rows = count;
    return io::RowRange{even_cut(rows, ranks->size(), ranks->rank()),
                        even_cut(rows, ranks->size(), ranks->rank() + 1)};
  };
  TermPtr mine;
  ranks->together([&] {
    mine = io::read_rows(path, dtype, kind, device, own_rows, ranks->size());
    ranks->agree({.fingerprint = static_cast<std::uint64_t>(rows),
                  .mismatch = path + ": its number of rows is not the same on every rank"});
  });
  return distributed_rows(mine, Partition(communicator, rows));
}

}  // namespace dsl::detail
