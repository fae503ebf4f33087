#include "planner/lowering/output_placement.hpp"

#include "graph/build.hpp"
#include "graph/sizes/layouts.hpp"

namespace dsl::detail {

std::vector<OutputPlacement> place_outputs(Schedule& schedule) {
  Graph& graph = schedule.program.graph;
  std::vector<int> readers(graph.size());
  for (const NodeId id : graph.reachable(schedule.rewritten)) {
    for (const NodeId operand : graph[id].operands) ++readers[operand];
  }

  std::vector<bool> taken(graph.size());
  std::vector<OutputPlacement> placements;
  for (const NodeId id : schedule.rewritten) {
    const Node& output = graph[id];
    const std::size_t index = placements.size();
    const std::optional<Target>& target = schedule.program.targets[index];
    OutputPlacement placement{id};
    // Columns are gathered along the rows of the result, which reads each source row once.
    if (output.op() == Op::transpose && readers[output.operands[0]] == 1 &&
        (graph.operand(output).op() != Op::gather || schedule.lowering != Lowering::jit)) {
      placement = {output.operands[0], true};
    } else if (output.op() == Op::with_values && graph.operand(output).op() == Op::scatter) {
      placement = {.node = output.operands[0], .is_values = true};
    }
    const Node& node = graph[placement.node];
    const bool is_packed =
        !placement.transposed && (!target || is_row_major(output.shape, target->layout));
    const bool unfit =
        node.op() == Op::paste || (node.op() == Op::reshape && !is_packed) ||
        (node.op() == Op::product && target && !suits_blas(output.shape, target->layout));
    // A sweep stores scalars last, so a copy lets a late step write one after all its readers.
    const bool late = schedule.lowering == Lowering::jit && target && node.is_total();
    // Whatever else reads the node must get it unrounded.
    const bool rounds = is_narrow(schedule.program.output_types[index]);
    if (output.shape.empty()) {
      placement = {};
    } else if (is_leaf(node.op()) || (node.view() && !is_value_result(graph, node)) ||
               taken[placement.node] || unfit || late || rounds) {
      placement = {graph.add_apart({{Op::map}, output.dtype, output.shape, output.pattern, {id}})};
    } else {
      taken[placement.node] = true;
    }
    placements.push_back(placement);
  }
  return placements;
}

}  // namespace dsl::detail
