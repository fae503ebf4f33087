// The work on patterns that a GPU does for itself. Results are stored there, and the host learns
// only counts and flags. Each function is described where the host's own is declared.
#pragma once

#include "runtime/patterns/derivations.hpp"

namespace dsl::detail {

class DevicePatterns {
 public:
  virtual ~DevicePatterns() = default;

  /// How many bytes of remembered results it may hold that nothing uses.
  virtual Index room_for_memos() const = 0;

  virtual IndexArray counting(Index size, bool wide) const = 0;
  virtual IndexArray converted(const IndexArray& indices, Index size, bool wide) const = 0;
  virtual LineLengths column_lengths(const Pattern& pattern) const = 0;
  /// Of patterns that have one size and as many entries.
  virtual bool same_positions(const Pattern& a, const Pattern& b) const = 0;
};

/// Null for the CPU.
inline const DevicePatterns* patterns_on(Device device) {
  return device.is_cpu() ? nullptr : queue_for(device).patterns();
}

}  // namespace dsl::detail
