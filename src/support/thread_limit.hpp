// A bound on the thread count, for a process that shares its cores with others.
#pragma once

#include <atomic>

namespace dsl::detail {

/// `num_threads()` is at most this, unless `set_num_threads` has been called.
extern constinit std::atomic<int> most_default_threads;

}  // namespace dsl::detail
