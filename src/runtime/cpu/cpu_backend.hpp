// The host as a backend.
#pragma once

#include "runtime/backend.hpp"

namespace dsl::detail {

const Backend& cpu_backend();

}  // namespace dsl::detail
