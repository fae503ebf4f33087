// The gradients in functions.def, as nodes.
#pragma once

#include <optional>

#include "graph/gradients/cotangent.hpp"

namespace dsl::detail {

/// What the cotangent `g` of a map gives its operand at `position`, before any broadcast is summed.
/// If `g` is sparse, only its positions are computed. Outside its reach the result is 0.
std::optional<CotangentTerm> pulled_through_map(Graph& graph, NodeId map, const CotangentTerm& g,
                                                std::size_t position);

/// Whether any gradient flows to that operand of the function.
bool has_gradient(Function function, std::size_t position);

/// The elementwise product, which is no node at all if a factor is the constant 1.
NodeId scaled_by(Graph& graph, NodeId a, NodeId b);

}  // namespace dsl::detail
