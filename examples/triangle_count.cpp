// Counts the triangles of a graph with one masked product, which is never stored. Directions,
// weights and self loops are ignored.
//
//   triangle_count [graph.mtx]
#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <dsl/dsl.hpp>
#include <exception>
#include <iostream>
#include <set>
#include <vector>

#include "graphs.hpp"

namespace {

using Sparse = dsl::Sparse<double>;  // a float could count only to 2^24

double count_triangles(const Sparse& graph) {
  // Each edge once, from its higher node to its lower one.
  const auto L = dsl::eval(ones_like(tril(graph + graph.t(), -1))).named("L");

  // L * L.t() counts the lower neighbours that two nodes share, and the mask asks for an edge.
  const auto triangles = sum((L * L.t()).mask(L));
  fmt::print("{}\n", dsl::explain(triangles));
  return triangles.value();
}

dsl::Index count_with_plain_loops(const Sparse& graph) {
  const dsl::Coo<double> edges = graph.to_coo();
  std::vector<std::set<dsl::Index>> lower_neighbours(graph.rows());
  for (std::size_t edge = 0; edge < edges.rows.size(); ++edge) {
    const auto [low, high] = std::minmax(edges.rows[edge], edges.cols[edge]);
    if (low != high) lower_neighbours[high].insert(low);
  }
  dsl::Index count = 0;
  for (const std::set<dsl::Index>& neighbours : lower_neighbours) {
    for (const dsl::Index middle : neighbours) {
      for (const dsl::Index low : lower_neighbours[middle]) count += neighbours.contains(low);
    }
  }
  return count;
}

}  // namespace

int main(int argc, char** argv) try {
  const Sparse graph = argc > 1 ? dsl::read_sparse<double>(argv[1])
                                : graphs::to<dsl::Sparse>(graphs::rmat<double>(12));
  if (argc > 2 || graph.rows() != graph.cols()) {
    std::cerr << "usage: triangle_count [graph.mtx], for a square matrix\n";
    return 2;
  }
  const double count = count_triangles(graph.to(dsl::default_device()));
  fmt::print("{} nodes, {} entries, {:.0f} triangles\n", graph.rows(), graph.nnz(), count);

  const dsl::Index expected = count_with_plain_loops(graph);
  if (count == static_cast<double>(expected)) return 0;
  std::cerr << "error: plain loops count " << expected << " triangles\n";
  return 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
