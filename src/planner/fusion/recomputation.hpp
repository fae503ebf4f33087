// Choosing between storing a value for a later kernel, as a backward pass needs, and computing it
// there again.
#pragma once

#include <vector>

#include "planner/fusion/fusion.hpp"

namespace dsl::detail {

/// For each node: whether later sweeps should compute it again, from what `fusion` stores anyway.
std::vector<bool> worth_recomputing(const Graph& graph, const Fusion& fusion);

}  // namespace dsl::detail
