// Hands a solve that the ranks make together to its solver, on the plan's buffers.
#pragma once

#include "mpi/plans/stage_memory.hpp"
#include "runtime/solvers/solver.hpp"

namespace dsl::detail {

/// Of that transfer. It is collective, unless its memory is `pretended`.
std::unique_ptr<DistributedIteration> bind_joint_solve(const RankPlan& plan,
                                                       const StageMemory& memory, int transfer,
                                                       const Options& options,
                                                       ArenaLender* pretended = nullptr);

}  // namespace dsl::detail
