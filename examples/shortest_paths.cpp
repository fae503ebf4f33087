// Finds breadth-first levels, shortest paths and connected components with the products of
// searches.hpp, and checks them against Dijkstra's method. The graph is taken to be undirected.
//
//   shortest_paths [graph.mtx]
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <dsl/dsl.hpp>
#include <exception>
#include <functional>
#include <iostream>
#include <limits>
#include <queue>
#include <vector>

#include "graphs.hpp"
#include "searches.hpp"

namespace {

using dsl::Index;
using searches::Sparse;
using searches::Vector;

constexpr double unreached = std::numeric_limits<double>::infinity();

Sparse generated_graph() {
  const Sparse links = graphs::to<dsl::Sparse>(graphs::rmat<double>(12));
  return links.with_values(floor(1 + 100 * abs(Vector::random(links.nnz(), 1))));
}

/// Plain loops, with no expression. Nodes that `start` does not reach are left as they are.
struct Dijkstra {
  explicit Dijkstra(const Sparse& A)
      : offsets(A.row_offsets().to_vector()), edges(A.to_coo()), distances(A.rows(), unreached) {}

  /// Returns the nodes that it reached.
  std::vector<Index> from(Index start) {
    using Offer = std::pair<double, Index>;
    std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers;
    std::vector<Index> reached;
    for (offers.emplace(0, start); !offers.empty();) {
      const auto [distance, node] = offers.top();
      offers.pop();
      if (distances[node] != unreached) continue;
      distances[node] = distance;
      reached.push_back(node);
      for (Index edge = offsets[node]; edge < offsets[node + 1]; ++edge)
        offers.emplace(distance + edges.values[edge], edges.cols[edge]);
    }
    return reached;
  }

  std::vector<Index> offsets;
  dsl::Coo<double> edges;
  std::vector<double> distances;
};

bool levels_are_right(const Sparse& A, const dsl::Coo<double>& levels) {
  Dijkstra hops{Sparse(ones_like(A))};
  bool right = hops.from(0).size() == levels.cols.size();
  for (std::size_t at = 0; at < levels.cols.size(); ++at)
    right = right && levels.values[at] == hops.distances[levels.cols[at]];
  return right;
}

bool distances_are_right(const Sparse& A, const Vector& found) {
  Dijkstra paths(A);
  paths.from(0);
  return std::equal(paths.distances.begin(), paths.distances.end(), found.data(),
                    [](double a, double b) { return a == b || std::fabs(a - b) < 1e-12 * a; });
}

bool components_are_right(const Sparse& A, const Vector& found) {
  Dijkstra floods(A);
  bool right = true;
  for (Index least = 0; least < A.rows(); ++least) {
    for (const Index node : floods.from(least))
      right = right && found(node) == static_cast<double>(least);
  }
  return right;
}

}  // namespace

int main(int argc, char** argv) try {
  const Sparse given = argc > 1 ? dsl::read_sparse<double>(argv[1]) : generated_graph();
  if (argc > 2 || given.rows() != given.cols() || given.rows() == 0) {
    std::cerr << "usage: shortest_paths [graph.mtx], for a square matrix with at least one row\n";
    return 2;
  }
  const Sparse A = maximum(abs(given), abs(given.t())).mask(given + given.t());
  const Sparse on_device = A.to(dsl::default_device());

  const dsl::Coo<double> levels = searches::levels(on_device, 0).to_coo();
  const Vector distances = searches::distances(on_device, 0).to(dsl::cpu());
  const Vector components = searches::components(on_device).to(dsl::cpu());

  Index count = 0;
  for (Index i = 0; i < A.rows(); ++i) count += components(i) == static_cast<double>(i) ? 1 : 0;
  fmt::print("{} nodes and {} entries, in {} components\n", A.rows(), A.nnz(), count);
  fmt::print("node 0 reaches {} nodes, within {} edges and a length of {:g}\n", levels.cols.size(),
             std::ranges::max(levels.values),
             max(where(distances < unreached, distances, 0)).value());
  if (levels_are_right(A, levels) && distances_are_right(A, distances) &&
      components_are_right(A, components))
    return 0;
  std::cerr << "error: the searches disagree with Dijkstra's method\n";
  return 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
