// The ranks that the tests run on. Every test runs on all of them, so one that returns early on
// some, as ASSERT does, leaves the others waiting: use EXPECT before a collective call.
#pragma once

#include <mpi.h>

namespace sparsefuse_test {

inline int world_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

inline int world_size() {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size;
}

inline bool is_last_rank() { return world_rank() == world_size() - 1; }

/// The same ranks, in a communicator that the library has not met.
class FreshWorld {
 public:
  FreshWorld() { MPI_Comm_dup(MPI_COMM_WORLD, &handle); }
  FreshWorld(const FreshWorld&) = delete;
  FreshWorld& operator=(const FreshWorld&) = delete;
  ~FreshWorld() { MPI_Comm_free(&handle); }

  MPI_Comm handle = MPI_COMM_NULL;
};

}  // namespace sparsefuse_test
