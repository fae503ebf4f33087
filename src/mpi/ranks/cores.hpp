// Sharing a node's cores among the ranks on it.
#pragma once

#include <optional>
#include <span>

#include "mpi/ranks/communicator.hpp"

namespace dsl::detail {

/// What a rank knows of its node.
struct NodeLoad {
  std::span<const int> ranks_on_my_cores;  ///< for each core that it may use, counting itself
  int seen_ranks = 1;                      ///< of the communicator
  int launched_ranks = 1;                  ///< of the whole job, or fewer if that is not known
  int launchers_cores = 1;
  std::optional<double> containers_cores = {};
};

int threads_for_a_rank(const NodeLoad& node);

/// Collective. Lowers the thread count to this rank's share, unless the user has chosen one.
void share_cores(const Communicator& ranks);

}  // namespace dsl::detail
