// Rewrites a rank's program so that what needs no ghost is computed while the ghosts travel.
//
// With a thin boundary, a whole chain such as attention runs on all the rows, whatever is in the
// ghosts' places, and then again on the boundary's. With a thick one, a product is split into its
// own entries and the ghosts'. No transfer changes, so each rank decides for itself.
#pragma once

#include "mpi/planner/rank_program.hpp"

namespace dsl::detail {

/// The program's rounds must be assigned.
RankProgram with_early_work(const RankProgram& program);

}  // namespace dsl::detail
