// Reverse-mode differentiation, from a core graph into the same graph.
#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "graph/gradients/cotangent.hpp"

namespace dsl::detail {

class BackwardPasses {
 public:
  /// Gradients may be asked for the inputs in these slots only.
  BackwardPasses(Graph& graph, const std::vector<Index>& slots)
      : graph_(graph), slots_(slots.begin(), slots.end()) {}

  /// The gradient for `input` when `value` has the cotangent `seed`. All inputs share one pass.
  NodeId gradient(NodeId value, NodeId seed, NodeId input);

 private:
  using Cotangents = std::unordered_map<NodeId, Cotangent>;

  Cotangents run(NodeId value, NodeId seed);

  Graph& graph_;
  std::set<Index> slots_;
  std::map<std::pair<NodeId, NodeId>, Cotangents> passes_;
};

}  // namespace dsl::detail
