// The symbolic analysis of a multifrontal factorization. A front is a dense matrix whose first rows
// and columns are its pivots. What eliminating them leaves of its border is added into its parent.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/solvers/direct/ordering/ordering.hpp"
#include "runtime/solvers/direct/tree_parts.hpp"

namespace dsl::detail::direct {

/// A panel has a front's pivot columns one after another, each from its diagonal down. This is its
/// size, and so where a later column starts.
inline Index panel_numbers(Index order, Index columns) {
  return columns * order - columns * (columns - 1) / 2;
}

/// Where the entries of a block triangular factor are. Each front has a panel of columns.
struct FactorStructure {
  Node pivots(Node front) const { return first_pivot[front + 1] - first_pivot[front]; }
  Node border(Node front) const {
    return static_cast<Node>(border_offsets[front + 1] - border_offsets[front]);
  }
  Index bytes() const { return bytes_in(first_pivot, border_offsets, border_rows, ghosts); }

  Nodes first_pivot;  ///< of each front, and then the number of rows
  std::vector<Index> border_offsets;
  Nodes border_rows;
  /// So that the parts of a solve share no row, each has its own copies of the top's rows. Those
  /// are numbered after the real ones, and this has the row that each stands for.
  Nodes ghosts;
};

/// Fronts are numbered in postorder, and rows and columns in the order of the fronts' pivots.
struct FrontTree {
  /// A value of the matrix, and its place in a front.
  struct Entry {
    Index source;
    Node row, col;
  };

  Node size() const { return static_cast<Node>(column_order.size()); }
  Node fronts() const { return static_cast<Node>(parent.size()); }
  std::span<const Entry> entries_of(Node front) const {
    return {entries.data() + entry_offsets[front], entries.data() + entry_offsets[front + 1]};
  }
  /// Where each row of the border is in the parent. They ascend.
  const Node* places_in_parent(Node front) const {
    return border_places.data() + structure.border_offsets[front];
  }
  Index bytes() const {
    return structure.bytes() + singletons.bytes() +
           bytes_in(column_order, row_order, parent, first_child, next_sibling, border_places,
                    entry_offsets, entries);
  }

  std::string_view ordering;
  Nodes column_order, row_order;  ///< the matrix's column and row for each number
  Nodes parent, first_child, next_sibling;
  FactorStructure structure;
  Nodes border_places;
  std::vector<Index> entry_offsets;
  std::vector<Entry> entries;
  Singletons singletons;  ///< each is a front, which has no entry but its pivot
  TreeParts solve_parts;  ///< the same for any thread count, as they decide the order of sums
};

/// It is remembered while the pattern lives.
std::shared_ptr<const FrontTree> front_tree_of(const Pattern& pattern, FactorKind kind,
                                               const Ordering& ordering);

}  // namespace dsl::detail::direct
