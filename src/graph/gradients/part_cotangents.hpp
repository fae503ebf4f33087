// Putting together the cotangents of a node's blocks and batch members, in work that grows with
// their sizes and not with their number times the node's.
#pragma once

#include <vector>

#include "graph/box.hpp"
#include "graph/gradients/cotangent.hpp"

namespace dsl::detail {

/// A term of the cotangent of a part, and where that part lies.
struct PartCotangent {
  Box box;
  CotangentTerm term;
};

/// Terms of the cotangent of `node` that add up to those of its parts.
std::vector<CotangentTerm> assembled(Graph& graph, const Node& node,
                                     const std::vector<PartCotangent>& parts);

}  // namespace dsl::detail
