// Messages: the values that lie between gathers and scatters, with a row for each edge of a graph.
// They are far larger than what they are made from, so kernels compute them wherever they are read.
#pragma once

#include "graph/graph.hpp"

namespace dsl::detail {

/// Whether each element of a dense matrix comes from the same position of its operands.
bool is_dense_pointwise(const Node& node);

/// Whether it takes, scatters or normalizes rows by a pattern, its first operand. Each of its
/// columns comes from all of that column of its second.
bool combines_listed_rows(const Node& node);

/// The list that a node scatters by, if it does.
PatternId list_of_scatter(const Graph& graph, const Node& node);

/// For each node: whether it is a gather, or is joined to a gather or a scatter by pointwise work
/// on rows of several features. A column joins only a scatter that nothing else reads it for. The
/// `stored` nodes join nothing.
std::vector<bool> messages_among(const Graph& graph, std::span<const NodeId> outputs,
                                 const std::vector<bool>& stored = {});

}  // namespace dsl::detail
