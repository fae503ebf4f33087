// The first pass: from operations as users write them to the core graph of graph/build.hpp.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.hpp"
#include "graph/written_graph.hpp"

namespace dsl::detail {

/// For each written node that the `outputs` need, its core node; -1 for the others. It also takes
/// gradients and settles every zero extent, so that no later pass or kernel meets either.
std::vector<NodeId> desugar(const WrittenGraph& written, std::span<const NodeId> outputs,
                            Graph& graph);

}  // namespace dsl::detail
