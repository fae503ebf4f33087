// Finds a small set of nodes whose removal cuts a graph about in half.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "runtime/solvers/direct/ordering/weighted_graph.hpp"

namespace dsl::detail::direct {

/// No edge joins sides 0 and 1.
struct Bisection {
  static constexpr std::uint8_t separator = 2;

  /// The separator's weight, which counts for more if the sides are uneven.
  double cost() const;

  std::vector<std::uint8_t> side_of;
  std::array<Index, 3> weights = {};
};

/// A thorough search also tries coarser graphs, which takes a few times as long.
Bisection bisect(const WeightedGraph& graph, bool thorough);

}  // namespace dsl::detail::direct
