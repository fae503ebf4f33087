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

}  // namespace sparsefuse_test
