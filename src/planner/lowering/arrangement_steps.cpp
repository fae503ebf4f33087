#include "planner/lowering/arrangement_steps.hpp"

namespace dsl::detail {

std::vector<StepPlan> arrangement_steps(const Graph& graph, NodeId id,
                                        const BufferAssignment& assignment) {
  const Node& node = graph[id];
  std::vector<StepPlan> steps;
  const std::vector<Place> places = assignment.places_in(id);
  for (std::size_t position = 0; position < places.size(); ++position) {
    const Operand& part = assignment.of(node.operands[position]);
    const auto& [region, corner] = places[position];
    if (part == region) continue;
    StepPlan& step = steps.emplace_back();
    step.name = name_of(node.operation);
    step.why = "its operand is stored elsewhere, and is copied to its place";
    step.nodes = {id};
    step.kernel = node.sparse() ? BuiltIn(built_in::PlaceEntries{corner.rows, corner.cols})
                                : built_in::Map{Function::copy};
    step.operands = {part, region};
    step.written = {1};
  }
  return steps;
}

}  // namespace dsl::detail
