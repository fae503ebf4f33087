// Choosing the messages that are never stored.
#pragma once

#include "planner/fusion/fusion.hpp"

namespace dsl::detail {

/// For each node: 0, or if every sweep that reads it computes it anew, the nodes that this takes.
std::vector<int> recomputed_messages(const Graph& graph, std::span<const NodeId> outputs,
                                     Fusing fusing);

}  // namespace dsl::detail
