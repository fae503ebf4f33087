// The kernel that computes each core operation by itself.
#pragma once

#include <optional>

#include "graph/graph.hpp"
#include "ir/step.hpp"

namespace dsl::detail {

/// A vendor's routine may later take the place of a built-in kernel. Throws `Error` for a node that
/// computes nothing.
KernelForm kernel_form_of(const Node& node);

std::optional<Factorization> factorization_for(const Operation& operation);

}  // namespace dsl::detail
