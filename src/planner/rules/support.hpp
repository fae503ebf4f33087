// The rows of a dense product that a sparse factor reaches. The others are 0 by structure: nothing
// was multiplied to make them, so a rewrite must not multiply them by a NaN or an infinity.
#pragma once

#include <optional>

#include "graph/build.hpp"

namespace dsl::detail {

/// A vector that is not 0 at the rows that are reached, or nothing if all may be.
using Support = std::optional<NodeId>;

/// The support of `sparse` times an operand that has the given one.
NodeId support_of_product(Graph& graph, NodeId sparse, const Support& of_operand);

/// The support of the rows (on side 0) or of the columns (on side 1) of a dense product, if a
/// sparse factor stands at that end of its chain. That of columns is a row.
Support support_at_end(Graph& graph, NodeId id, std::size_t side);

/// `a`, with 0 in the rows or columns outside `support`.
NodeId kept_within(Graph& graph, const Support& support, NodeId a);

/// The support of the transpose.
Support flipped(Graph& graph, const Support& support);

}  // namespace dsl::detail
