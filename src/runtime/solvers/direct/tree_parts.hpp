// Cuts a tree into parts that threads can work on at once, and the top that waits for them.
#pragma once

#include <vector>

#include "runtime/solvers/direct/ordering/adjacency.hpp"

namespace dsl::detail::direct {

struct NodeRange {
  Node first, last;
};
using NodeRanges = std::vector<NodeRange>;  ///< ascending

struct TreeParts {
  std::vector<NodeRanges> below;  ///< each has whole subtrees; none if threads would not pay
  NodeRanges top;
};

/// The tree is in postorder. `work` has each node's own, in simple operations. That of the top
/// counts `top_weight` times, which is under 1 if threads can share one of its nodes.
TreeParts cut_tree(const Nodes& parent, const std::vector<double>& work, int parts,
                   double top_weight);

}  // namespace dsl::detail::direct
