// What this rank really hands to MPI, as its profiling interface sees it.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>

namespace sparsefuse_test {

struct MpiTraffic {
  // From one rank to another.
  std::int64_t messages = 0, bytes = 0;  ///< sent
  std::int64_t received_messages = 0, received_bytes = 0;
  /// Those of numbers, and not the agreements.
  std::int64_t all_reduces = 0, all_reduce_bytes = 0;
  /// The all-reduces of 32 bytes by which ranks learn of a failure.
  std::int64_t agreements = 0;
  /// Gathers, broadcasts and all-to-alls.
  std::int64_t other_collectives = 0;

  bool operator==(const MpiTraffic&) const = default;
};

std::ostream& operator<<(std::ostream& out, const MpiTraffic& traffic);

/// The tests' own calls, on `MPI_COMM_WORLD`, are not counted.
MpiTraffic mpi_traffic_during(const std::function<void()>& action);

/// `action(tests)` is called before the next wait for messages, with how often they have been
/// tested since this call.
void before_mpi_waits(std::function<void(int)> action);

}  // namespace sparsefuse_test
