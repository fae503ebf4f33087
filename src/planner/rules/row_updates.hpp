// Updating only the rows of a target that change, as a step on an embedding table does.
#pragma once

#include <optional>

#include "graph/program.hpp"

namespace dsl::detail {

/// If `value` is the target's own values but for the rows that some short lists name: the new
/// rows, and the target is set to take only those.
std::optional<NodeId> changed_rows(Program& program, std::size_t output, NodeId value);

}  // namespace dsl::detail
