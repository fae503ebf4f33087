// The triangular ends of an unsymmetric matrix. They need no factor, and would fill in as much as
// any other rows if they were part of A + A.t().
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/solvers/direct/ordering/adjacency.hpp"

namespace dsl::detail::direct {

/// Substitution solves the rows of `first` in turn. Once the core is solved, it does those of
/// `last`.
struct Singletons {
  struct Pivot {
    Index entry;
    Node row, col;
  };

  bool has_row(Index row) const { return !marked_rows.empty() && marked_rows[row] != 0; }
  Index bytes() const { return bytes_in(first, last, marked_rows); }

  std::vector<Pivot> first, last;
  std::vector<std::uint8_t> marked_rows;  ///< empty if there are none
};

/// `row_of_column` is a full transversal.
Singletons find_singletons(const Pattern& pattern, const Nodes& row_of_column);

}  // namespace dsl::detail::direct
