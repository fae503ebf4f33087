// The first pass: from operations as users write them to the core graph of graph/build.hpp.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "graph/graph.hpp"
#include "graph/written_graph.hpp"

namespace dsl::detail {

/// Gives nodes with the same values.
using Preparation = std::function<std::vector<NodeId>(std::vector<NodeId>)>;

/// For each written node that the `outputs` need, its core node; -1 for the others. It also takes
/// gradients and settles every zero extent, so that no later pass or kernel meets either.
std::vector<NodeId> desugar(const WrittenGraph& written, std::span<const NodeId> outputs,
                            Graph& graph, const Preparation& before_differentiating);

}  // namespace dsl::detail
