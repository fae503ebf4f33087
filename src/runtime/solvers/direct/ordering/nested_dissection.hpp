// The nested dissection ordering: each half of a graph, and then the separator between them.
// METIS would do this too, but it draws from the process's `rand` and takes over its signals.
#pragma once

#include "runtime/solvers/direct/ordering/adjacency.hpp"

namespace dsl::detail::direct {

/// The nodes in the order to eliminate them, which is the same for any thread count.
Nodes nested_dissection_order(const Adjacency& graph);

}  // namespace dsl::detail::direct
