#include "graph/gradients/backward.hpp"

#include "graph/gradients/pullbacks.hpp"

namespace dsl::detail {
namespace {

NodeList parts_of(const Cotangent& cotangent) {
  NodeList parts;
  if (cotangent.dense) parts.push_back(*cotangent.dense);
  if (cotangent.sparse) parts.push_back(*cotangent.sparse);
  return parts;
}

}  // namespace

NodeId BackwardPasses::gradient(NodeId value, NodeId seed, NodeId input) {
  const auto [pass, is_new] = passes_.try_emplace({value, seed});
  if (is_new) pass->second = run(value, seed);
  return pass->second[input].whole(graph_, graph_[input]);
}

BackwardPasses::Cotangents BackwardPasses::run(NodeId value, NodeId seed) {
  const std::vector<NodeId> nodes = graph_.reachable({&value, 1});
  std::vector<bool> varies(graph_.size());
  for (const NodeId input : inputs_) varies[input] = true;
  for (const NodeId id : nodes) {
    for (const NodeId operand : differentiable_operands(graph_, graph_[id])) {
      if (varies[operand]) varies[id] = true;
    }
  }

  Cotangents cotangents;
  cotangents[value].add(graph_, graph_[value], seed);
  for (auto id = nodes.rbegin(); id != nodes.rend(); ++id) {
    const Cotangent cotangent = cotangents[*id];
    const NodeList operands = differentiable_operands(graph_, graph_[*id]);
    for (const NodeId g : parts_of(cotangent)) {
      for (std::size_t position = 0; position < operands.size(); ++position) {
        const NodeId operand = operands[position];
        if (!varies[operand]) continue;
        if (const std::optional<NodeId> term = pull_back(graph_, *id, g, position))
          cotangents[operand].add(graph_, graph_[operand], *term);
      }
    }
  }
  return cotangents;
}

}  // namespace dsl::detail
