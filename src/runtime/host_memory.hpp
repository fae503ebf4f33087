// Host memory: aligned, pooled, and on huge pages when large.
#pragma once

#include <memory>

#include "dsl/detail/types.hpp"

namespace dsl::detail {

enum class Contents : bool { any, zeros };

/// At least `bytes`, aligned to a cache line. Throws `MemoryError`.
std::shared_ptr<void> allocate_host(Index bytes, Contents contents = Contents::any);

/// What the pool holds for reuse.
Index pooled_bytes();

}  // namespace dsl::detail
