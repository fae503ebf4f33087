// A pattern's arrays in their own type, for loops over many entries.
#pragma once

#include <span>

#include "runtime/patterns/pattern.hpp"

namespace dsl::detail {

template <class I>
struct Csr {
  /// The pattern must have indices of this type.
  explicit Csr(const Pattern& pattern)
      : offsets(pattern.offsets().as<I>()),
        columns(pattern.columns().as<I>()),
        rows(pattern.rows()) {}

  std::span<const I> row(Index i) const { return {columns + offsets[i], columns + offsets[i + 1]}; }
  Index length(Index i) const { return offsets[i + 1] - offsets[i]; }

  /// How many rows and entries together come before one of several equal parts.
  Index before_part(Index part, Index parts) const { return (rows + offsets[rows]) / parts * part; }

  /// Cuts the rows into parts that have about as many rows and entries each.
  Index first_row_of_part(Index part, Index parts) const {
    if (part == parts) return rows;
    const Index before = before_part(part, parts);
    Index low = 0;
    for (Index high = rows; low < high;) {
      const Index middle = low + (high - low) / 2;
      middle + offsets[middle] < before ? low = middle + 1 : high = middle;
    }
    return low;
  }

  const I* offsets;
  const I* columns;
  Index rows;
};

/// Calls `body` with the pattern as a `Csr`.
template <class Body>
decltype(auto) visit_csr(const Pattern& pattern, const Body& body) {
  return pattern.wide() ? body(Csr<std::int64_t>(pattern)) : body(Csr<std::int32_t>(pattern));
}

}  // namespace dsl::detail
