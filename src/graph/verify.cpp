#include "graph/verify.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/errors.hpp"
#include "graph/sizes/shapes.hpp"

namespace dsl::detail {
namespace {

bool obeys_definition(const Graph& graph, const Node& node) {
  const Definition& definition = definition_of(node.op());
  if (!has_own_attributes(node.operation) || !definition.operands.allows(node.operands.size()))
    return false;
  if (node.order() != Order::free && !node.has_order()) return false;
  if (node.sparse()) {
    const PatternFormula& pattern = graph.patterns[node.pattern];
    if (pattern.rows != node.shape.rows || pattern.cols != node.shape.cols) return false;
  }
  const bool one_dtype = std::ranges::all_of(
      node.operands, [&](NodeId operand) { return graph[operand].dtype == node.dtype; });
  return (one_dtype || definition.mixes_types) && definition.is_well_formed(graph, node);
}

}  // namespace

void verify(const Graph& graph, std::span<const ValueType> types, std::span<const NodeId> outputs,
            Stage stage, std::string_view pass) {
  const auto fail = [&](std::string_view fault, const Node& node, const Extents& shape) {
    throw Error(fmt::format("internal error: the pass '{}' {} {} of {}", pass, fault,
                            name_of(node.operation), shape_text(shape)));
  };
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const Node& output = graph[outputs[index]];
    if (output.type() != types[index]) fail("changed the type of a", output, types[index].shape);
  }
  for (const NodeId id : graph.reachable(outputs)) {
    const Node& node = graph[id];
    const Lifetime lifetime = definition_of(node.op()).lifetime;
    if (stage < lifetime.first || stage > lifetime.last) fail("left a misplaced", node, node.shape);
    if (!obeys_definition(graph, node)) fail("made a malformed", node, node.shape);
  }
}

}  // namespace dsl::detail
