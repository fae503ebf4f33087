// The check that runs between passes, so that a faulty rule is an error and not a wrong result.
#pragma once

#include <span>
#include <string_view>

#include "graph/ops/definition.hpp"

namespace dsl::detail {

/// Throws `Error`, naming `pass`, unless the `outputs` have these `types`, and every node that they
/// need is what its definition allows at that stage.
void verify(const Graph& graph, std::span<const ValueType> types, std::span<const NodeId> outputs,
            Stage stage, std::string_view pass);

}  // namespace dsl::detail
