// How much memory there is, and the check that comes before a large allocation.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "dsl/detail/types.hpp"

namespace dsl::detail {

class Queue;

/// All the memory of the machine, or of the container if that is less.
Index machine_memory();

/// What can still be allocated on the host.
Index free_host_memory();

/// "4096 bytes (4.0 KiB)"
std::string amount_text(Index bytes);

/// The user's limit, or else whatever is free on the host.
class MemoryLimit {
 public:
  explicit MemoryLimit(std::optional<std::size_t> bytes = {}) : chosen_(bytes) {}

  /// The user's limit, or else whatever is free on that device.
  MemoryLimit on(const Queue& queue) const;
  bool is_chosen() const { return chosen_.has_value(); }
  std::optional<std::size_t> chosen() const { return chosen_; }

  bool allows(Index bytes) const { return !exceeded_by(bytes); }

  /// Throws `MemoryError` if `bytes` do not fit. `what()` then says what needed them.
  template <class Describe>
  void check(Index bytes, Describe what) const {
    if (const std::optional<Index> limit = exceeded_by(bytes)) fail(what(), bytes, *limit);
  }

 private:
  std::optional<Index> exceeded_by(Index bytes) const;
  [[noreturn]] void fail(const std::string& what, Index bytes, Index limit) const;

  std::optional<std::size_t> chosen_;
  const Queue* queue_ = nullptr;
};

}  // namespace dsl::detail
