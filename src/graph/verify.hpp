// The check that runs between passes, so that a faulty rule is an error and not a wrong result.
#pragma once

#include <span>
#include <string_view>

#include "graph/graph.hpp"

namespace dsl::detail {

/// Throws `Error`, naming `pass`, unless `after` is a well-formed core graph whose outputs have
/// the types, shapes and patterns of `before`.
void verify(const Graph& graph, std::span<const NodeId> before, std::span<const NodeId> after,
            std::string_view pass);

}  // namespace dsl::detail
