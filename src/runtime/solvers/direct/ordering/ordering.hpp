// Chooses the order in which a pattern's rows and columns are eliminated.
#pragma once

#include <memory>
#include <string_view>

#include "runtime/solvers/direct/ordering/elimination_tree.hpp"
#include "runtime/solvers/direct/ordering/singletons.hpp"

namespace dsl::detail::direct {

struct Ordering {
  Index bytes() const {
    return singletons.bytes() + bytes_in(row_of_column, tree.order, tree.parent, tree.counts);
  }

  std::string_view method;
  /// For LU, a row that makes the pattern singular whatever its values. Nothing else is then set.
  Node singular_row = no_node;
  /// For LU, the row that is brought to each column's diagonal. Empty if rows stay where they are.
  Nodes row_of_column;
  Singletons singletons;
  EliminationTree tree;
};

/// It is remembered while the pattern lives.
std::shared_ptr<const Ordering> ordering_of(const Pattern& pattern, FactorKind kind);

}  // namespace dsl::detail::direct
