// Reverse-mode differentiation, from a core graph into the same graph.
#pragma once

#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

#include "graph/gradients/cotangent.hpp"

namespace dsl::detail {

class BackwardPasses {
 public:
  /// Gradients may be asked for `inputs` only.
  BackwardPasses(Graph& graph, std::vector<NodeId> inputs)
      : graph_(graph), inputs_(std::move(inputs)) {}

  /// The gradient for `input` when `value` has the cotangent `seed`. All inputs share one pass.
  NodeId gradient(NodeId value, NodeId seed, NodeId input);

 private:
  using Cotangents = std::unordered_map<NodeId, Cotangent>;

  Cotangents run(NodeId value, NodeId seed);

  Graph& graph_;
  std::vector<NodeId> inputs_;
  std::map<std::pair<NodeId, NodeId>, Cotangents> passes_;
};

}  // namespace dsl::detail
