// Transfers go in rounds, which are the same on all ranks.
#pragma once

#include "mpi/planner/rank_program.hpp"

namespace dsl::detail {

/// Exchanges go as early as they can. Reductions go as late as they can, so that they share a
/// round, and with it one all-reduce.
void assign_rounds(RankProgram& program);

// Each gives a number for every value of a program whose rounds are assigned.

/// How many rounds must be over before it can be computed.
std::vector<int> rounds_awaited(const RankProgram& program);
/// The first round that needs it.
std::vector<int> deadlines_of(const RankProgram& program);

}  // namespace dsl::detail
