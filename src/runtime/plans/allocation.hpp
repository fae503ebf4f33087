// The second stage of binding: the memory that a plan owns.
#pragma once

#include <map>

#include "planner/memory/memory_needs.hpp"
#include "runtime/plans/analysis.hpp"

namespace dsl::detail {

// NOLINTNEXTLINE(bugprone-exception-escape): a small_vector that is moved never grows
class Allocation {
 public:
  /// Throws `MemoryError`, before it allocates, if the plan needs more than the limit.
  Allocation(const Procedure& procedure, const Analysis& analysis, Device device,
             const Queue& queue, const MemoryLimit& limit, ArenaLender* lender);

  /// Of the results, and of the arena unless that is borrowed.
  Index bytes() const { return bytes_; }

  std::byte* slot(int index) const { return slots_[index]; }
  std::byte* workspace() const { return slots_.back(); }

  /// The new storage of an output that has no target.
  Array& result(std::size_t output) { return results_[output]; }

  /// It is outside the arena, because an `Info` keeps a factor's codes.
  const std::shared_ptr<void>& further_result(int buffer) const {
    return further_results_.at(buffer);
  }

 private:
  void borrow_slots(const MemoryNeeds& needs, ArenaLender& lender);

  Index bytes_ = 0;
  ShortList<std::shared_ptr<void>> arena_;
  ShortList<std::byte*> slots_;
  boost::container::small_vector<Array, 2> results_;
  std::map<int, std::shared_ptr<void>> further_results_;
};

}  // namespace dsl::detail
