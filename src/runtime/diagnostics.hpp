// Counters, the optional log, and the one warning.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

namespace dsl::detail {

struct Counters {
  std::atomic<std::int64_t> kernels_compiled = 0;
  std::atomic<std::int64_t> kernel_cache_hits = 0;
  std::atomic<std::int64_t> plans_built = 0;
  std::atomic<std::int64_t> workspace_queries = 0;
};

extern constinit Counters counters;

/// An environment variable's value, or "" if it is not set.
std::string environment(const char* name);

/// Whether an environment variable is set to anything but "" or "0".
bool is_switched_on(const char* name);

/// Writes a line to standard error if `SPARSEFUSE_LOG` asks for it.
void log_line(std::string_view text);

/// Writes the first warning of the process to standard error, and logs the rest.
void warn_once(std::string_view text);

}  // namespace dsl::detail
