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

/// The most that `allocate_host` has had in use at once. What is kept for reuse goes by this.
Index most_bytes_in_use();
/// So many of the allocated bytes are only cached now, and so are not in use.
void set_cached_bytes(Index bytes);

/// Empties the pool, and starts `most_bytes_in_use` afresh.
void release_host_pool();

}  // namespace dsl::detail
