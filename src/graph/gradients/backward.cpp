#include "graph/gradients/backward.hpp"

#include "graph/gradients/part_cotangents.hpp"
#include "graph/gradients/pullbacks.hpp"
#include "graph/gradients/reach.hpp"

namespace dsl::detail {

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

  const GuardedPullbacks pullbacks(graph_, nodes);
  Cotangents cotangents;
  std::unordered_map<NodeId, std::vector<PartCotangent>> of_parts;
  const auto pass_on = [&](NodeId id, const CotangentTerm& g) {
    const Node& node = graph_[id];
    const NodeList operands = differentiable_operands(graph_, node);
    for (std::size_t position = 0; position < operands.size(); ++position) {
      const NodeId operand = operands[position];
      if (!varies[operand]) continue;
      if (const std::optional<Box> box = part_taken(graph_, node)) {
        const auto confine = [&](NodeId term) { return confined(graph_, node, term); };
        if (box->shape == graph_[operand].shape) {
          cotangents[operand].add(graph_, graph_[operand], g);
        } else {
          of_parts[operand].push_back({*box, node.view() ? g : g.moved(graph_, confine)});
        }
      } else if (const std::optional<CotangentTerm> term = pullbacks.pull(id, g, position)) {
        cotangents[operand].add(graph_, graph_[operand], *term);
      }
    }
  };

  cotangents[value].add(graph_, graph_[value], {seed});
  for (auto id = nodes.rbegin(); id != nodes.rend(); ++id) {
    Cotangent& cotangent = cotangents[*id];
    if (const auto parts = of_parts.extract(*id)) {
      for (const CotangentTerm& term : assembled(graph_, graph_[*id], parts.mapped()))
        cotangent.add(graph_, graph_[*id], term);
    }
    if (cotangent.dense) pass_on(*id, *cotangent.dense);
    if (cotangent.sparse) pass_on(*id, *cotangent.sparse);
  }
  return cotangents;
}

}  // namespace dsl::detail
