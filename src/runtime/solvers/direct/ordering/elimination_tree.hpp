// What eliminating a graph's nodes in a given order fills in, found without listing it.
#pragma once

#include "runtime/solvers/direct/ordering/adjacency.hpp"
#include "runtime/solvers/sparse_factor.hpp"

namespace dsl::detail::direct {

/// Its columns are numbered in postorder.
struct EliminationTree {
  Nodes order;   ///< the graph's node for each column
  Nodes parent;  ///< `no_node` for a root
  Nodes counts;  ///< of each column of the Cholesky factor, with its diagonal
  FactorCost cost;
};

EliminationTree elimination_tree(const Adjacency& graph, const Nodes& order);

/// Each node's place in a postorder of a forest whose parents come after their children.
Nodes postorder_places(const Nodes& parent);

}  // namespace dsl::detail::direct
