// What becomes of the codes that factorizations leave: an exception, or an `Info`.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "runtime/plans/allocation.hpp"

namespace dsl::detail {

inline Index bytes_of_codes(Index count) { return saturating_product(count, sizeof(int)); }

/// Throws `FactorizationError` unless all the codes of such a factor are 0.
void check_codes(Op factor, const std::vector<int>& codes);

class FailureReports {
 public:
  FailureReports(const Procedure& procedure, const Bindings& bindings, const Allocation& allocation,
                 const Queue& queue);

  /// Points each `Info` at the codes that this run is about to write.
  void start_run() const;
  /// Waits, and throws `FactorizationError`, if a factor of that step has no `Info` and failed.
  void check_after(std::size_t step);
  bool checks_after(std::size_t step) const;

 private:
  const Procedure& procedure_;
  Device device_;
  const Queue& queue_;
  std::map<int, const Argument*> infos_;        ///< by slot
  std::map<int, std::shared_ptr<void>> codes_;  ///< by buffer
  std::vector<int> on_host_;
};

}  // namespace dsl::detail
