#include "support/log.hpp"

#include <atomic>
#include <cstdio>

#include "support/environment.hpp"

namespace dsl::detail {
namespace {

void print_line(std::string_view text) {
  std::fprintf(stderr, "sparsefuse: %.*s\n", static_cast<int>(text.size()), text.data());
}

}  // namespace

void log_line(std::string_view text) {
  if (is_switched_on("SPARSEFUSE_LOG")) print_line(text);
}

void warn_once(std::string_view text) {
  static constinit std::atomic<bool> warned = false;
  if (warned.exchange(true)) return log_line(text);
  print_line(text);
}

}  // namespace dsl::detail
