// What becomes of the codes that factorizations leave: an exception, or an `Info`.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "dsl/detail/term.hpp"
#include "graph/shapes.hpp"
#include "planner/schedule.hpp"
#include "runtime/backend.hpp"

namespace dsl::detail {

inline Index bytes_of_codes(Index count) { return saturating_product(count, sizeof(int)); }

class FailureReports {
 public:
  FailureReports(const Schedule& schedule, Device device, std::span<const Term* const> arguments);

  /// The memory of a buffer of codes. It is outside the arena, because an `Info` keeps it.
  std::byte* allocate(int buffer);

  /// Points each `Info` at the codes that this run is about to write.
  void start_run() const;
  /// Waits, and throws `FactorizationError`, if a factor of that step has no `Info` and failed.
  void check_after(std::size_t step);

 private:
  const Schedule& schedule_;
  Device device_;
  std::map<int, const Argument*> infos_;        ///< by slot
  std::map<int, std::shared_ptr<void>> codes_;  ///< by buffer
  std::vector<int> on_host_;
};

}  // namespace dsl::detail
