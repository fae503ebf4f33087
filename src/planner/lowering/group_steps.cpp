#include "planner/lowering/group_steps.hpp"

#include <fmt/ranges.h>

#include "ir/gpu_work.hpp"
#include "planner/fusion/batch_builder.hpp"
#include "planner/fusion/sweep_builder.hpp"
#include "planner/lowering/conversions.hpp"
#include "planner/lowering/kernel_forms.hpp"
#include "planner/lowering/routines.hpp"
#include "planner/lowering/vendor_products.hpp"

namespace dsl::detail {
namespace {

std::string stage_name(const Node& node) {
  return node.op() == Op::spmm && node.shape.cols == 1 ? "spmv" : name_of(node.operation);
}

/// The stages that a user would recognise, such as "sddmm+softmax+spmm".
std::string kernel_name(const Graph& graph, const Group& group) {
  std::vector<std::string> stages;
  for (const NodeId id : group.nodes) {
    const Node& node = graph[id];
    const Op op = node.op();
    if (op == Op::map || op == Op::cast || op == Op::sample || op == Op::realign) continue;
    if (op == Op::gather && group.nodes.size() > 1) continue;
    if (is_generator(op) || is_merge(op)) continue;
    stages.push_back(stage_name(node));
  }
  return stages.empty() ? "elementwise" : fmt::format("{}", fmt::join(stages, "+"));
}

StepPlan single_operation(const Graph& graph, NodeId id, BufferAssignment& assignment) {
  const Node& node = graph[id];
  StepPlan step;
  step.nodes = {id};
  step.kernel = kernel_form_of(node);
  step.name = stage_name(node);
  if (is_generator(node.op())) step.operands.push_back(positions_of(node));
  for (const NodeId operand : node.operands) step.operands.push_back(assignment.of(operand));
  if (node.op() == Op::realign) step.operands = {assignment.realigned_source(node)};
  if (node.op() == Op::gram) step.operands[0] = transposed(step.operands[0]);
  step.written = {static_cast<int>(step.operands.size())};
  step.operands.push_back(assignment.destination(id));
  for (const Operand& result : assignment.further_results(id)) step.operands.push_back(result);
  if (auto* kernel = std::get_if<Decomposition>(&step.kernel)) {
    constexpr int first_vectors = 3;  // after the matrix, the values and the codes
    for (int place = first_vectors; place < std::ssize(step.operands); ++place)
      step.written.push_back(place);
    kernel->vectors = step.written.size() > 1;
  }
  return step;
}

std::string_view reason_for_tiles(const Graph& graph, const Node& mask) {
  if (!mask.sparse())
    return "the matrix is far larger than what it is made from, or what is kept of it";
  return graph.patterns.stats(mask.pattern).mask_class == MaskClass::scattered
             ? "the matrix is made only in the tiles that hold an entry of the mask"
             : "the mask fills most of the tiles that it occupies, and the others are skipped";
}

bool feeds_only_narrow_outputs(const Schedule& schedule, NodeId id) {
  std::vector<NodeId> wide;
  for (std::size_t index = 0; index < schedule.rewritten.size(); ++index) {
    if (!is_narrow(schedule.program.output_types[index])) wide.push_back(schedule.rewritten[index]);
  }
  return !std::ranges::binary_search(schedule.program.graph.reachable(wide), id);
}

StepPlan tile_step(const Schedule& schedule, NodeId id, BufferAssignment& assignment) {
  const Program& program = schedule.program;
  constexpr int first_with_tensor_cores = 80;
  const Graph& graph = program.graph;
  const NodeList& inputs = graph[id].operands;
  StepPlan step = single_operation(graph, id, assignment);
  for (std::size_t place = 0; place < inputs.size(); ++place) {
    if (is_generator(graph[inputs[place]].op()))
      step.operands[place] = positions_of(graph[inputs[place]]);
  }
  for (int place = step.written[0] + 1; place < std::ssize(step.operands); ++place)
    step.written.push_back(place);
  auto& kernel = std::get<TileKernel>(step.kernel);
  kernel.has_tensor_cores = program.machine.architecture >= first_with_tensor_cores;
  kernel.may_round_weights = kernel.has_tensor_cores && feeds_only_narrow_outputs(schedule, id);
  step.origin = "generated";
  step.why = reason_for_tiles(graph, graph[inputs.front()]);
  return step;
}

bool samples_scattered_mask(const Graph& graph, const Group& group) {
  return std::ranges::any_of(group.nodes, [&](NodeId id) {
    return graph[id].op() == Op::sddmm &&
           graph.patterns.stats(graph[id].pattern).mask_class == MaskClass::scattered;
  });
}

/// On a GPU, such a copy gains nothing from a kernel for each range of widths.
bool only_moves_elements(const Schedule& schedule, const Node& node) {
  const Graph& graph = schedule.program.graph;
  return schedule.program.machine.gpu() &&
         (node.op() == Op::gather ||
          (node.is(Function::copy) && graph.operand(node).op() == Op::transpose));
}

}  // namespace

StepPlan step_for(const Schedule& schedule, const Fusion& fusion, const Group& group,
                  BufferAssignment& assignment) {
  const Graph& graph = schedule.program.graph;
  if (group.is_batch_kernel) {
    StepPlan step = build_batch_kernel(graph, fusion, group, assignment);
    step.name = kernel_name(graph, group);
    step.origin = "generated";
    step.why = "the matrices are small enough to stay in registers or the cache";
    return step;
  }
  if (graph[group.nodes.front()].op() == Op::tiles)
    return tile_step(schedule, group.nodes.front(), assignment);
  if (!group.is_sweep) return single_operation(graph, group.nodes.front(), assignment);
  const NodeList& operands = graph[group.nodes.front()].operands;
  const bool alone = group.nodes.size() == 1 &&
                     std::ranges::none_of(operands, [&](NodeId id) { return fusion.cheap[id]; });
  if (alone && prefers_vendor(schedule, graph[group.nodes.front()])) {
    StepPlan step = single_operation(graph, group.nodes.front(), assignment);
    choose_routine(schedule, step);
    if (step.kernel_if<CusparseCall>() != nullptr && !has_narrow_operand(step)) return step;
  }
  if (alone && only_moves_elements(schedule, graph[group.nodes.front()]))
    return single_operation(graph, group.nodes.front(), assignment);
  StepPlan step = build_sweep(graph, fusion, group, assignment);
  if (schedule.program.machine.gpu()) note_whole_runs(std::get<Sweep>(step.kernel));
  step.name = kernel_name(graph, group);
  step.origin = "generated";
  step.why = step.nodes.size() > 1
                 ? "fusing its operations saves launches and memory traffic"
                 : "it is compiled for rows of about this width, and its results repeat exactly";
  if (step.nodes.size() > 1 && samples_scattered_mask(graph, group)) {
    std::get<Sweep>(step.kernel).samples_scattered_mask = true;
    step.why = "the mask is too scattered for tiles, so it is swept entry by entry";
  }
  return step;
}

}  // namespace dsl::detail
