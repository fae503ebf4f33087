// Writing all work on streamed matrices in the few forms that tile kernels have.
#pragma once

#include "planner/tiles/streaming.hpp"

namespace dsl::detail {

/// A streamed softmax becomes maps and reductions. Each drain becomes a reduction along rows, a
/// product with the matrix on the left and several columns on the right, a sample or a `row_top`.
std::vector<NodeId> in_row_forms(Graph& graph, std::span<const NodeId> outputs,
                                 const Streaming& streaming);

}  // namespace dsl::detail
