// The undirected graph that orderings work on.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/patterns/pattern.hpp"

namespace dsl::detail::direct {

/// A row, a column or a front. Counts of entries are `Index`.
using Node = std::int32_t;
using Nodes = std::vector<Node>;

inline constexpr Node no_node = -1;

/// It has no loops, and lists each edge once at each end.
struct Adjacency {
  Node size() const { return static_cast<Node>(offsets.size() - 1); }
  std::span<const Node> of(Node node) const {
    return {neighbours.data() + offsets[node], neighbours.data() + offsets[node + 1]};
  }

  std::vector<Index> offsets = {0};
  Nodes neighbours;
};

/// Of the symmetric matrix that has this lower triangle.
Adjacency adjacency_of_lower_triangle(const Pattern& pattern);

/// Of B + B.t(), where row i of B is row `rows[i]` of the pattern, or row i if `rows` is empty. A
/// node whose row is `no_node` gets no edges.
Adjacency adjacency_of_both_triangles(const Pattern& pattern, const Nodes& rows);

Nodes inverse_of(const Nodes& permutation);

template <class... Vectors>
Index bytes_in(const Vectors&... vectors) {
  return static_cast<Index>((... + (vectors.capacity() * sizeof(typename Vectors::value_type))));
}

}  // namespace dsl::detail::direct
