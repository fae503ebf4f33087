// The machines that `Options::target` can name.
#pragma once

#include <string_view>

#include "graph/machine.hpp"

namespace dsl::detail {

/// "cpu", or a GPU such as "sm_90". Throws an `Error` that names any other.
Machine machine_named(std::string_view target);

}  // namespace dsl::detail
