// The first stage of binding: all that depends on a call's patterns, and on no values or addresses.
#pragma once

#include "planner/schedule.hpp"
#include "runtime/backend.hpp"
#include "runtime/plans/bindings.hpp"

namespace dsl::detail {

struct Analysis {
  /// Throws `IndexError` if a sparse target lacks its value's pattern.
  Analysis(const Procedure& procedure, const PatternTable& table, const Bindings& bindings,
           const Queue& queue, const MemoryLimit& limit);

  // By id; a pattern that the plan does not use is null.
  std::vector<PatternPtr> patterns;
  std::vector<PatternSize> sizes;
  std::vector<std::shared_ptr<const IndexArray>> index_maps;
};

}  // namespace dsl::detail
