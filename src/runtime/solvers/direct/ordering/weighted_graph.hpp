// A graph whose nodes and edges each stand for several of a finer one.
#pragma once

#include "runtime/solvers/direct/ordering/adjacency.hpp"

namespace dsl::detail::direct {

struct WeightedGraph : Adjacency {
  Nodes weights;
  std::vector<float> edge_weights;  ///< empty if all are 1
};

/// Each node's group. Groups are numbered from 0.
struct Grouping {
  Nodes group_of;
  Node groups = 0;
};

/// Groups the nodes that have the same neighbours, as the unknowns at one point of a mesh do.
Grouping group_twins(const Adjacency& graph);

/// Pairs nodes along heavy edges, into groups of at most `most_weight`.
Grouping group_pairs(const WeightedGraph& graph, Index most_weight);

/// The graph of the groups.
WeightedGraph contracted(const WeightedGraph& graph, const Grouping& grouping);

}  // namespace dsl::detail::direct
