#include "planner/lowering/steps.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "graph/factorizations.hpp"
#include "graph/op_table.hpp"
#include "graph/views.hpp"
#include "planner/fusion/batch_builder.hpp"
#include "planner/fusion/fusion.hpp"
#include "planner/fusion/sweep_builder.hpp"
#include "planner/lowering/conversions.hpp"
#include "planner/lowering/factor_merging.hpp"
#include "planner/lowering/paste_steps.hpp"
#include "planner/lowering/routines.hpp"
#include "planner/memory/buffer_assignment.hpp"
#include "planner/memory/hazards.hpp"

namespace dsl::detail {
namespace {

/// Chooses the node that writes each output. A copy is added where no computed node can.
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
    const auto index = static_cast<Index>(placements.size());
    const std::optional<Target>& target = schedule.program.targets[index];
    OutputPlacement placement{id};
    if (output.op() == Op::transpose && readers[output.operands[0]] == 1) {
      placement = {output.operands[0], true};
    }
    const Node& node = graph[placement.node];
    const bool unfit = node.op() == Op::paste || (node.op() == Op::product && target &&
                                                  !suits_blas(output.shape, target->layout));
    // A sweep stores scalars last, so a copy lets a late step write one after all its readers.
    const bool late = schedule.lowering == Lowering::jit && target && is_total(node.op());
    // Whatever else reads the node must get it unrounded.
    const bool rounds = is_narrow(schedule.program.output_types[index]);
    if (output.shape.empty()) {
      placement = {};
    } else if (is_leaf(node.op()) || node.view() || taken[placement.node] || unfit || late ||
               rounds) {
      // The argument keeps two copies of one node apart.
      placement = {graph.add({{Op::map, Function::copy, {index + 1}},
                              output.dtype,
                              output.shape,
                              output.pattern,
                              {id}})};
    } else {
      taken[placement.node] = true;
    }
    placements.push_back(placement);
  }
  return placements;
}

std::string_view stage_name(const Node& node) {
  return node.op() == Op::spmm && node.shape.cols == 1 ? "spmv" : name_of(node.operation);
}

/// The stages that a user would recognise, such as "sddmm+softmax+spmm".
std::string kernel_name(const Graph& graph, const Group& group) {
  std::vector<std::string_view> stages;
  for (const NodeId id : group.nodes) {
    const Node& node = graph[id];
    const Op op = node.op();
    if (op == Op::map || op == Op::cast || op == Op::sample || op == Op::realign) continue;
    if (is_generator(op) || is_merge(op)) continue;
    stages.push_back(stage_name(node));
  }
  return stages.empty() ? "elementwise" : fmt::format("{}", fmt::join(stages, "+"));
}

StepPlan single_operation(const Graph& graph, NodeId id, BufferAssignment& assignment) {
  const Node& node = graph[id];
  StepPlan step;
  step.nodes = {id};
  step.operation = is_merge(node.op()) ? Operation{Op::map} : node.operation;
  step.name = stage_name(node);
  for (const NodeId operand : node.operands) step.operands.push_back(assignment.of(operand));
  if (node.op() == Op::realign) step.operands = {assignment.realigned_source(node)};
  step.written = {static_cast<int>(step.operands.size())};
  step.operands.push_back(assignment.destination(id));
  if (has_codes(node.op())) step.operands.push_back(assignment.codes(id));
  return step;
}

/// The step of a group. Unless it is a sweep or a batch kernel, its routine is still to be chosen.
StepPlan step_for(const Schedule& schedule, const Fusion& fusion, const Group& group,
                  BufferAssignment& assignment) {
  const Graph& graph = schedule.program.graph;
  if (group.is_batch_kernel) {
    StepPlan step = build_batch_kernel(graph, fusion, group, assignment);
    step.name = kernel_name(graph, group);
    step.why = "the matrices are small enough to stay in registers or the cache";
    return step;
  }
  if (!group.is_sweep) return single_operation(graph, group.nodes.front(), assignment);
  const NodeList& operands = graph[group.nodes.front()].operands;
  const bool alone = group.nodes.size() == 1 &&
                     std::ranges::none_of(operands, [&](NodeId id) { return fusion.cheap[id]; });
  if (alone && prefers_vendor(schedule, graph[group.nodes.front()])) {
    StepPlan step = single_operation(graph, group.nodes.front(), assignment);
    choose_routine(schedule, step);
    if (step.routine != Routine::built_in && !has_narrow_operand(step)) return step;
  }
  StepPlan step = build_sweep(graph, fusion, group, assignment);
  step.name = kernel_name(graph, group);
  step.why = step.nodes.size() > 1 ? "fusing its operations saves launches and memory traffic"
                                   : "its width is compiled in, and its results repeat exactly";
  return step;
}

/// Adds a step with the conversions that it needs. One that has no reason yet gets its routine.
void append_step(Schedule& schedule, StepPlan step, BufferAssignment& assignment) {
  std::vector<StepPlan>& steps = schedule.steps;
  const Conversions conversions =
      step.is_sweep() ? Conversions{} : widen_operands(step, assignment);
  if (step.why.empty()) choose_routine(schedule, step);
  steps.insert(steps.end(), conversions.before.begin(), conversions.before.end());
  steps.push_back(std::move(step));
  steps.insert(steps.end(), conversions.after.begin(), conversions.after.end());
}

StepPlan staged_copy(const Operand& from, const Operand& to) {
  StepPlan step;
  step.name = "copy";
  step.why = "the target is written last, once nothing reads it and nothing can fail";
  step.operation = {Op::map};
  step.operands = {from, to};
  step.written = {1};
  return step;
}

/// Finds the step and the codes of each check.
void place_checks(Schedule& schedule, const BufferAssignment& assignment) {
  std::map<int, std::size_t> writers;
  for (std::size_t index = 0; index < schedule.steps.size(); ++index) {
    for (const Operand& operand : schedule.steps[index].operands) {
      if (operand.buffer != none && assignment.buffers[operand.buffer].role == Buffer::Role::codes)
        writers[operand.buffer] = index;
    }
  }
  std::erase_if(schedule.checks, [&](const Check& check) {
    return !assignment.code_buffers.contains(check.factor);
  });
  for (Check& check : schedule.checks) {
    check.codes = assignment.code_buffers.at(check.factor);
    check.step = writers.at(check.codes);
  }
}

Fusing fusing_for(const Schedule& schedule) {
  if (schedule.lowering != Lowering::jit) return Fusing::never;
  return schedule.asked == Lowering::jit ? Fusing::always : Fusing::where_it_pays;
}

std::vector<bool> used_patterns(const Schedule& schedule) {
  std::vector<bool> used(schedule.program.graph.patterns.size());
  const auto use = [&](PatternId pattern) {
    if (pattern != no_pattern) used[pattern] = true;
  };
  for (const Buffer& buffer : schedule.buffers) use(buffer.pattern);
  for (const StepPlan& step : schedule.steps) {
    use(step.sweep.domain.pattern);
    for (const Operand& operand : step.operands) use(operand.pattern);
  }
  return used;
}

}  // namespace

void plan_steps(Schedule& schedule) {
  const Graph& graph = schedule.program.graph;
  const std::vector<OutputPlacement> placements = place_outputs(schedule);
  std::vector<NodeId> roots;
  for (const OutputPlacement& placement : placements) {
    if (placement.node != none) roots.push_back(placement.node);
  }
  const Fusion fusion = fuse_nodes(graph, roots, fusing_for(schedule));

  const auto build = [&](const std::vector<bool>& staged) {
    BufferAssignment assignment(schedule.program, roots, fusion.stored, placements, staged);
    schedule.steps.clear();
    for (const Group& group : fusion.groups) {
      if (graph[group.nodes.front()].op() == Op::paste) {
        for (StepPlan& step : paste_steps(graph, group.nodes.front(), assignment))
          append_step(schedule, std::move(step), assignment);
      } else {
        append_step(schedule, step_for(schedule, fusion, group, assignment), assignment);
      }
    }
    merge_private_factors(schedule.steps);
    for (std::size_t index = 0; index < staged.size(); ++index) {
      if (!staged[index]) continue;
      append_step(schedule,
                  staged_copy(assignment.computed_output(index), assignment.final_output(index)),
                  assignment);
    }
    place_checks(schedule, assignment);
    schedule.buffers = std::move(assignment.buffers);
    schedule.index_maps = std::move(assignment.index_maps);
  };

  // Write every target directly, unless that turns out to destroy a value that is still needed,
  // or to come before a failure.
  build(std::vector<bool>(placements.size()));
  const std::vector<bool> unsafe = unsafe_targets(schedule);
  if (std::ranges::any_of(unsafe, std::identity())) build(unsafe);
  schedule.used_patterns = used_patterns(schedule);
}

}  // namespace dsl::detail
