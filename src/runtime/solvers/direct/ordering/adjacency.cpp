#include "runtime/solvers/direct/ordering/adjacency.hpp"

#include <numeric>

#include "runtime/patterns/csr.hpp"

namespace dsl::detail::direct {
namespace {

/// `for_each_edge(visit)` calls `visit(i, j)` once for each edge.
template <class Edges>
Adjacency adjacency_from_edges(Index size, const Edges& for_each_edge) {
  Adjacency graph;
  // Counts go two places on, so that filling leaves each offset where it belongs.
  graph.offsets.assign(size + 2, 0);
  Index* const next = graph.offsets.data() + 1;
  for_each_edge([&](Index i, Index j) { ++next[i + 1], ++next[j + 1]; });
  std::partial_sum(graph.offsets.begin(), graph.offsets.end(), graph.offsets.begin());
  graph.neighbours.resize(graph.offsets.back());
  for_each_edge([&](Index i, Index j) {
    graph.neighbours[next[i]++] = static_cast<Node>(j);
    graph.neighbours[next[j]++] = static_cast<Node>(i);
  });
  graph.offsets.pop_back();
  return graph;
}

void drop_repeated_edges(Adjacency& graph) {
  Nodes last_seen_from(graph.size(), no_node);
  Index kept = 0, edge = 0;
  for (Node node = 0; node < graph.size(); ++node) {
    for (; edge < graph.offsets[node + 1]; ++edge) {
      const Node other = graph.neighbours[edge];
      graph.neighbours[kept] = other;
      kept += last_seen_from[other] != node ? 1 : 0;
      last_seen_from[other] = node;
    }
    graph.offsets[node + 1] = kept;
  }
  graph.neighbours.resize(kept);
}

}  // namespace

Adjacency adjacency_of_lower_triangle(const Pattern& pattern) {
  return visit_csr(pattern, [](const auto& csr) {
    return adjacency_from_edges(csr.rows, [&](const auto& visit) {
      for (Index i = 0; i < csr.rows; ++i) {
        for (const Index j : csr.row(i)) {
          if (j >= i) break;
          visit(i, j);
        }
      }
    });
  });
}

Adjacency adjacency_of_both_triangles(const Pattern& pattern, const Nodes& rows) {
  const auto is_left_out = [&](Index node) { return !rows.empty() && rows[node] == no_node; };
  Adjacency graph = visit_csr(pattern, [&](const auto& csr) {
    return adjacency_from_edges(csr.rows, [&](const auto& visit) {
      for (Index i = 0; i < csr.rows; ++i) {
        if (is_left_out(i)) continue;
        for (const Index j : csr.row(rows.empty() ? i : rows[i])) {
          if (j != i && !is_left_out(j)) visit(i, j);
        }
      }
    });
  });
  drop_repeated_edges(graph);
  return graph;
}

Nodes inverse_of(const Nodes& permutation) {
  Nodes inverse(permutation.size());
  for (Node at = 0; at < std::ssize(permutation); ++at) inverse[permutation[at]] = at;
  return inverse;
}

}  // namespace dsl::detail::direct
