#include "runtime/memory/memory_limit.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "dsl/errors.hpp"
#include "graph/sizes/shapes.hpp"
#include "graph/units.hpp"
#include "runtime/backend.hpp"
#include "runtime/memory/host_memory.hpp"
#include "support/never_destroyed.hpp"
#include "support/system_files.hpp"

namespace dsl::detail {
namespace {

/// Asking what is free takes longer than a small evaluation does.
Index worth_checking_from() { return std::min(Index{64} << 20, machine_memory() / 32); }

}  // namespace

Index free_host_memory() {
  return std::min(available_memory().value_or(machine_memory()), container_memory().free) +
         pooled_bytes();
}

Index machine_memory() {
  return never_destroyed([] {
    return std::min<Index>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
                           container_memory().limit);
  });
}

std::string amount_text(Index bytes) {
  if (bytes == max_index) return "more than 2^63 bytes";
  return fmt::format("{} bytes ({})", bytes, bytes_text(static_cast<double>(bytes)));
}

MemoryLimit MemoryLimit::on(const Queue& queue) const {
  MemoryLimit limit = *this;
  limit.queue_ = &queue;
  return limit;
}

std::optional<Index> MemoryLimit::exceeded_by(Index bytes) const {
  Index limit = bytes;
  if (chosen_) {
    limit = static_cast<Index>(std::min<std::size_t>(*chosen_, max_index - 1));
  } else if (bytes >= worth_checking_from()) {
    limit = queue_ != nullptr ? queue_->free_memory() : free_host_memory();
  }
  return bytes > limit ? std::optional(limit) : std::nullopt;
}

void MemoryLimit::fail(const std::string& what, Index bytes, Index limit) const {
  throw MemoryError(fmt::format("{} needs {}, but the limit is {}{}", what, amount_text(bytes),
                                amount_text(limit), chosen_ ? "" : ", the memory that is free"));
}

}  // namespace dsl::detail
