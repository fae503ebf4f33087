// The approximate minimum degree ordering, by SuiteSparse's AMD.
#pragma once

#include "runtime/solvers/direct/ordering/adjacency.hpp"

namespace dsl::detail::direct {

/// The nodes in the order to eliminate them. Hubs come last.
Nodes minimum_degree_order(const Adjacency& graph);

}  // namespace dsl::detail::direct
