// On a structured grid or a band, most rows are the row above moved one column to the right. So
// are most rows of a product of such matrices, which then need no index to be read.
#pragma once

#include <memory>
#include <vector>

#include "runtime/patterns/pattern.hpp"

namespace dsl::detail {

using RowMarks = std::vector<unsigned char>;

/// For each row in a run of short, shifted ones: how many are left, up to 240. For other rows 0,
/// and empty if there is no run. It is remembered while the pattern lives.
std::shared_ptr<const RowMarks> regular_runs(const Pattern& pattern);

/// For each row of `a * b`: 1 if its terms are those of the row above, each one row and one column
/// further on. It is remembered while the patterns live, and is null if it cannot pay.
std::shared_ptr<const RowMarks> shifted_rows(const Pattern& a, const Pattern& b);

/// Cuts rows [first, last) before each that is not shifted, and calls `visit(first, last)` on the
/// runs. Without marks, each row is a run.
template <class Visit>
void for_runs(const RowMarks* shifted, Index first, Index last, const Visit& visit) {
  const auto* const marks = shifted != nullptr ? shifted->data() : nullptr;
  while (first < last) {
    Index next = first + 1;
    while (marks != nullptr && next < last && marks[next] != 0) ++next;
    visit(first, next);
    first = next;
  }
}

}  // namespace dsl::detail
