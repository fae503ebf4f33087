// A strict stand-in for NCCL. Its bytes travel over MPI, unseen by `mpi_traffic_during`, when the
// emulated GPU reaches them. Its communicators must have the ranks of MPI_COMM_WORLD.
#pragma once

#include <cstdint>
#include <dsl/device.hpp>
#include <ostream>

namespace sparsefuse_test {
namespace emulator {

/// Gives this rank's machine a card for each rank, and NCCL or not.
void set_up_node(bool has_nccl);

/// While this is on, `ncclCommInitRank` waits, as it does for a rank that has failed. Then it
/// fails.
void stall_nccl_joins(bool stalls);
/// Has this rank's next `ncclCommInitRank` fail.
void fail_nccl_join();

struct NcclUse {
  std::int64_t communicators = 0;  ///< that are live
  std::int64_t sent_bytes = 0;     ///< ever
};

NcclUse nccl_use();

}  // namespace emulator

enum class GpuWiring { shared_card, no_nccl, nccl };

std::ostream& operator<<(std::ostream& out, GpuWiring wiring);

/// Sets up the node, and returns the card for this rank.
dsl::Device wire_gpus(GpuWiring wiring);

}  // namespace sparsefuse_test
