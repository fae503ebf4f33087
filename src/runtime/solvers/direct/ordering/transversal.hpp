// A maximum transversal: the order of rows that puts the most entries on the diagonal.
#pragma once

#include "runtime/solvers/direct/ordering/adjacency.hpp"

namespace dsl::detail::direct {

struct Transversal {
  Nodes row_of_column;
  Node unmatched_row = no_node;  ///< if there is one, the pattern is singular
};

Transversal maximum_transversal(const Pattern& pattern);

}  // namespace dsl::detail::direct
