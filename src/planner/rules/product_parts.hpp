// Moving blocks and transposes of a sparse product onto its factors.
//
// A pattern is a formula that no later rule can change, and that of a block names the whole. So
// this works on the expression as written, before gradients are taken, and infers patterns anew.
#pragma once

#include "graph/written_graph.hpp"

namespace dsl::detail {

/// Applies the rule `take_part_of_factors`, and returns the new outputs.
std::vector<NodeId> take_parts_of_factors(WrittenGraph& graph, PatternTable& patterns,
                                          std::span<const NodeId> outputs);

}  // namespace dsl::detail
