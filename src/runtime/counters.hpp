// What `dsl::stats` reports.
#pragma once

#include <atomic>
#include <cstdint>

namespace dsl::detail {

struct Counters {
  std::atomic<std::int64_t> kernels_compiled = 0;
  std::atomic<std::int64_t> kernel_cache_hits = 0;
  std::atomic<std::int64_t> plans_built = 0;
  std::atomic<std::int64_t> workspace_queries = 0;
};

extern constinit Counters counters;

}  // namespace dsl::detail
