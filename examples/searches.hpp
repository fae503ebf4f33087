// Graph searches as products over semirings. An entry (i, j) of `A` is an edge from node i to node
// j, and its value is the edge's length. shortest_paths.cpp checks these, and the benchmarks time
// them.
#pragma once

#include <dsl/dsl.hpp>
#include <limits>

namespace searches {

using Sparse = dsl::Sparse<double>;
using Vector = dsl::Vector<double>;

/// A row with an entry for each node that `start` reaches: the fewest edges that lead there. Each
/// step touches only the edges that leave its frontier.
inline Sparse levels(const Sparse& A, dsl::Index start) {
  constexpr dsl::Semiring reaches{dsl::Reduce::max, dsl::Combine::pair};
  Sparse frontier = Sparse::from_coo(1, A.cols(), {0}, {start}, {0.0}, A.device());
  Sparse found = frontier;
  for (int level = 1; frontier.nnz() > 0; ++level) {
    frontier = product(frontier, A, reaches).mask(!found);
    found = found + level * frontier;
  }
  return found;
}

/// Lowers each element of `x` to what its neighbours offer, until none changes.
inline Vector settled(const Sparse& A, const Vector& x, dsl::Semiring offer) {
  const auto next = minimum(x, product(A, x, offer));
  const dsl::Scalar<double> changed(1, A.device());
  dsl::compile(assign(x, next), assign(changed, max(next < x))).run_while(changed, A.rows());
  return x;
}

/// The length of the shortest path from each node to `end`, or infinity, by Bellman and Ford's
/// method.
inline Vector distances(const Sparse& A, dsl::Index end) {
  const auto d = Vector::full(A.rows(), std::numeric_limits<double>::infinity(), A.device());
  d.segment(end, 1).copy_from(Vector::zeros(1, A.device()));
  return settled(A, d, dsl::min_plus);
}

/// For each node of an undirected graph, the least node that it is connected to.
inline Vector components(const Sparse& A) {
  const auto nodes = Vector::zeros(A.rows());
  for (dsl::Index i = 0; i < A.rows(); ++i) nodes(i) = static_cast<double>(i);
  return settled(A, nodes.to(A.device()), {dsl::Reduce::min, dsl::Combine::second});
}

}  // namespace searches
