// Counting heap allocations, those of C libraries and other threads included.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

namespace sparsefuse_test {

/// Nothing, where this build has no way to count them.
std::optional<std::int64_t> allocations_during(const std::function<void()>& action);

}  // namespace sparsefuse_test
