// A sum over a batch is as large as each member, so one of streamed matrices is done last.
#pragma once

#include "graph/graph.hpp"

namespace dsl::detail {

/// A sum of products becomes one product. Another sum moves past the work that is linear in it,
/// until that has made something small. Returns the outputs as they are if it does not.
std::vector<NodeId> with_batch_sums_last(Graph& graph, std::span<const NodeId> outputs);

}  // namespace dsl::detail
