// The one place that starts threads.
#pragma once

#include "dsl/detail/types.hpp"

namespace dsl::detail {

/// A second thread pays from about ten microseconds, which is this many simple operations.
inline constexpr double threads_pay_from_work = 40'000;

void run_in_parallel(Index count, void (*call)(const void*, Index, Index), const void* body);

/// Calls `body(first, last)` on ranges that cover [0, count). Where the ranges are cut depends on
/// the thread count, so no result may. `work` is the whole loop's simple operations.
template <class Body>
void parallel_for(Index count, double work, const Body& body) {
  if (count <= 0) return;
  if (count == 1 || work < threads_pay_from_work) return body(Index{0}, count);
  run_in_parallel(
      count,
      [](const void* erased, Index first, Index last) {
        (*static_cast<const Body*>(erased))(first, last);
      },
      &body);
}

/// The same, with `body(index)`.
template <class Body>
void parallel_for_each(Index count, double work, const Body& body) {
  parallel_for(count, work, [&](Index first, Index last) {
    for (Index index = first; index < last; ++index) body(index);
  });
}

}  // namespace dsl::detail
