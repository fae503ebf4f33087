#include "runtime/solvers/direct/ordering/weighted_graph.hpp"

#include <cstdint>
#include <utility>

namespace dsl::detail::direct {
namespace {

std::uint64_t scattered_bits(Node node) {
  const std::uint64_t spread = (static_cast<std::uint64_t>(node) + 1) * 0x9e3779b97f4a7c15U;
  return (spread ^ (spread >> 29)) * spread;
}

float weight_of_edge(const WeightedGraph& graph, Index edge) {
  return graph.edge_weights.empty() ? 1 : graph.edge_weights[edge];
}

}  // namespace

/// Only digests are compared. A false match could make the order worse, but not wrong.
Grouping group_twins(const Adjacency& graph) {
  Grouping grouping{Nodes(graph.size(), no_node)};
  std::vector<std::uint64_t> digests(graph.size());
  for (Node node = 0; node < graph.size(); ++node) {
    digests[node] = scattered_bits(node);
    for (const Node other : graph.of(node)) digests[node] += scattered_bits(other);
  }
  for (Node node = 0; node < graph.size(); ++node) {
    if (grouping.group_of[node] != no_node) continue;
    for (const Node other : graph.of(node)) {
      if (digests[other] == digests[node]) grouping.group_of[other] = grouping.groups;
    }
    grouping.group_of[node] = grouping.groups++;
  }
  return grouping;
}

Grouping group_pairs(const WeightedGraph& graph, Index most_weight) {
  Grouping grouping{Nodes(graph.size(), no_node)};
  for (Node node = 0; node < graph.size(); ++node) {
    if (grouping.group_of[node] != no_node) continue;
    Node partner = node;
    float best = 0;
    for (Index edge = graph.offsets[node]; edge < graph.offsets[node + 1]; ++edge) {
      const Node other = graph.neighbours[edge], weight = graph.weights[other];
      const bool is_free =
          grouping.group_of[other] == no_node && weight + graph.weights[node] <= most_weight;
      const float pull = is_free ? weight_of_edge(graph, edge) / static_cast<float>(weight) : 0;
      if (pull > best) best = pull, partner = other;
    }
    grouping.group_of[node] = grouping.group_of[partner] = grouping.groups++;
  }
  return grouping;
}

WeightedGraph contracted(const WeightedGraph& graph, const Grouping& grouping) {
  Nodes first_member(grouping.groups, no_node), next_member(graph.size());
  for (Node node = graph.size() - 1; node >= 0; --node)
    next_member[node] = std::exchange(first_member[grouping.group_of[node]], node);

  WeightedGraph coarse;
  coarse.offsets.resize(grouping.groups + 1);
  coarse.weights.resize(grouping.groups);
  // The last place takes the edges within a group.
  const Index inside = graph.offsets.back();
  coarse.neighbours.resize(inside + 1);
  coarse.edge_weights.resize(inside + 1);
  std::vector<Index> edge_to(grouping.groups, -1);
  Index edges = 0;
  for (Node group = 0; group < grouping.groups; ++group) {
    const Index first = edges;
    edge_to[group] = inside;
    for (Node node = first_member[group]; node != no_node; node = next_member[node]) {
      coarse.weights[group] += graph.weights[node];
      for (Index edge = graph.offsets[node]; edge < graph.offsets[node + 1]; ++edge) {
        const Node other = grouping.group_of[graph.neighbours[edge]];
        const bool is_new = edge_to[other] < first;
        const Index to = edge_to[other] = is_new ? edges : edge_to[other];
        edges += is_new ? 1 : 0;
        coarse.neighbours[to] = other;
        coarse.edge_weights[to] += weight_of_edge(graph, edge);
      }
    }
    edge_to[group] = -1;
    coarse.offsets[group + 1] = edges;
  }
  coarse.neighbours.resize(edges);
  coarse.edge_weights.resize(edges);
  return coarse;
}

}  // namespace dsl::detail::direct
