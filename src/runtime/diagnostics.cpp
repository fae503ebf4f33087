#include "runtime/diagnostics.hpp"

#include <cstdio>
#include <cstdlib>

#include "dsl/runtime.hpp"

namespace dsl::detail {
namespace {

void print_line(std::string_view text) {
  std::fprintf(stderr, "sparsefuse: %.*s\n", static_cast<int>(text.size()), text.data());
}

}  // namespace

constinit Counters counters;

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool is_switched_on(const char* name) {
  const std::string setting = environment(name);
  return !setting.empty() && setting != "0";
}

void log_line(std::string_view text) {
  if (is_switched_on("SPARSEFUSE_LOG")) print_line(text);
}

void warn_once(std::string_view text) {
  static constinit std::atomic<bool> warned = false;
  if (warned.exchange(true)) return log_line(text);
  print_line(text);
}

}  // namespace dsl::detail

dsl::Stats dsl::stats() {
  using detail::counters;
  return {counters.kernels_compiled, counters.kernel_cache_hits, counters.plans_built,
          counters.workspace_queries};
}
