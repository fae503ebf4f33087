// The first pass: from operations as users write them to the core graph of graph/build.hpp.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.hpp"

namespace dsl::detail {

/// Also settles every zero extent, so that no later pass or kernel meets one.
std::vector<NodeId> desugar(Graph& graph, std::span<const NodeId> outputs);

}  // namespace dsl::detail
