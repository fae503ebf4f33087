#include "graph/gradients/pullback.hpp"

#include "dsl/errors.hpp"
#include "graph/factorizations.hpp"
#include "graph/ops/decompositions.hpp"
#include "graph/ops/definition.hpp"

namespace dsl::detail {

Pulled gradient_of_part(const Pullback& at, const Box& box) {
  if (box.shape == at.operand().shape) return at.g;
  if (at.node.view()) return PartCotangent{box, at.g};
  return PartCotangent{
      box, at.g.moved(at.graph, [&](NodeId g) { return confined(at.graph, at.node, g); })};
}

Pulled never_differentiated(const Pullback& at) {
  throw Error("internal error: a gradient has reached " + name_of(at.node.operation));
}

NodeList differentiable_operands(const Graph& graph, const Node& node) {
  if (definition_of(node.op()).pullback == &no_gradient) return {};
  NodeList operands = node.operands;
  for (NodeId& id : operands) id = before_factoring(graph, before_decomposing(graph, id));
  return operands;
}

}  // namespace dsl::detail
