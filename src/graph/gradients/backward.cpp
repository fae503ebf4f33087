#include "graph/gradients/backward.hpp"

#include "graph/implicit_matrices.hpp"
#include "graph/ops/definition.hpp"
#include "support/overloaded.hpp"

namespace dsl::detail {

NodeId BackwardPasses::gradient(NodeId value, NodeId seed, NodeId input) {
  const auto [pass, is_new] = passes_.try_emplace({value, seed});
  if (is_new) pass->second = run(value, seed);
  return pass->second[input].whole(graph_, graph_[input]);
}

BackwardPasses::Cotangents BackwardPasses::run(NodeId value, NodeId seed) {
  const std::vector<NodeId> nodes = graph_.reachable({&value, 1});
  std::vector<bool> varies(graph_.size());
  for (const NodeId id : nodes) {
    varies[id] =
        graph_[id].op() == Op::input && slots_.contains(graph_[id].get<attr::Slot>().index);
    for (const NodeId operand : differentiable_operands(graph_, graph_[id])) {
      if (varies[operand]) varies[id] = true;
    }
  }

  const std::vector<bool> implicit = implicit_matrices(graph_, nodes);
  Cotangents cotangents;
  std::unordered_map<NodeId, std::vector<PartCotangent>> of_parts;
  const auto pass_on = [&](NodeId id, const CotangentTerm& g) {
    const Node& node = graph_[id];
    const NodeList operands = differentiable_operands(graph_, node);
    for (std::size_t position = 0; position < operands.size(); ++position) {
      const NodeId operand = operands[position];
      if (!varies[operand]) continue;
      const Pulled pulled =
          definition_of(node.op()).pullback({graph_, id, node, g, position, implicit});
      match(
          pulled, [](std::monostate) {},
          [&](const CotangentTerm& term) {
            cotangents[operand].add(graph_, graph_[operand], term);
          },
          [&](const PartCotangent& part) { of_parts[operand].push_back(part); });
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
