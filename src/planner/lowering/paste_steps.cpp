#include "planner/lowering/paste_steps.hpp"

#include "planner/lowering/kernel_forms.hpp"

namespace dsl::detail {

std::vector<StepPlan> paste_steps(const Graph& graph, NodeId id, BufferAssignment& assignment) {
  std::vector<StepPlan> steps;
  const Node& node = graph[id];
  const Operand &base = assignment.of(node.operands[0]), &part = assignment.of(node.operands[1]);
  if (base.buffer != assignment.of(id).buffer) {
    StepPlan& copy = steps.emplace_back();
    copy.name = "copy";
    copy.why = "parts are pasted into memory that nothing else reads";
    copy.kernel = built_in::Map{Function::copy};
    copy.operands = {base, assignment.of(id)};
    copy.written = {1};
  }

  const Operand region = assignment.pasted_region(id);
  StepPlan& step = steps.emplace_back();
  step.name = "paste";
  step.why = "it touches only the elements of the part";
  step.nodes = {id};
  if (region.index_map == none) {
    step.kernel = built_in::Map{node.operation.function};
    step.operands = {region, part, region};
  } else {
    step.kernel = kernel_form_of(node);
    step.operands = {part, region};
  }
  step.written = {static_cast<int>(step.operands.size()) - 1};
  return steps;
}

}  // namespace dsl::detail
