// A quick guess at which dense matrices need never be formed, for decisions that come before the
// planner's own.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.hpp"

namespace dsl::detail {

/// By id, for the ascending `nodes`: whether it is a sparse matrix plus a fill or plus low rank.
std::vector<bool> implicit_matrices(const Graph& graph, std::span<const NodeId> nodes);

}  // namespace dsl::detail
