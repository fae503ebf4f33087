#include "planner/lowering/steps.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "planner/fusion/fusion.hpp"
#include "planner/lowering/arrangement_steps.hpp"
#include "planner/lowering/conversions.hpp"
#include "planner/lowering/factor_merging.hpp"
#include "planner/lowering/group_steps.hpp"
#include "planner/lowering/output_placement.hpp"
#include "planner/lowering/paste_steps.hpp"
#include "planner/lowering/routines.hpp"
#include "planner/memory/buffer_assignment.hpp"
#include "planner/memory/hazards.hpp"

namespace dsl::detail {
namespace {

Conversions conversions_for(const Machine& machine, StepPlan& step, BufferAssignment& assignment) {
  if (step.kernel_if<TileKernel>() != nullptr)
    return machine.gpu() ? Conversions{} : pack_tile_factors(step, assignment);
  if (step.kernel_if<SolverCall>() != nullptr || step.kernel_if<SparseSubstitution>() != nullptr)
    return pack_solver_operands(step, assignment);
  return step.is_sweep() ? Conversions{} : widen_operands(step, assignment);
}

/// Adds a step with the conversions that it needs. One that has no reason yet gets its routine.
void append_step(Schedule& schedule, StepPlan step, BufferAssignment& assignment) {
  std::vector<StepPlan>& steps = schedule.steps;
  const Conversions conversions = conversions_for(schedule.program.machine, step, assignment);
  if (step.why.empty()) choose_routine(schedule, step);
  steps.insert(steps.end(), conversions.before.begin(), conversions.before.end());
  steps.push_back(std::move(step));
  steps.insert(steps.end(), conversions.after.begin(), conversions.after.end());
}

StepPlan staged_copy(const Operand& from, const Operand& to) {
  StepPlan step;
  step.name = "copy";
  step.why = "the target is written last, once nothing reads it and nothing can fail";
  step.kernel = built_in::Map{Function::copy};
  step.operands = {from, to};
  step.written = {1};
  return step;
}

bool takes_rows(const std::optional<Target>& target) {
  return target && target->rows != no_pattern;
}

StepPlan staged_rows(const Operand& from, const Operand& to, const Target& target) {
  StepPlan step;
  step.name = target.adds_rows ? "add_rows" : "put_rows";
  step.why = "it writes only the listed rows, once nothing reads them and nothing can fail";
  step.kernel = built_in::CopyRows{.puts = true, .adds = target.adds_rows};
  step.operands = {
      {.shape = {1, from.shape.rows, to.shape.rows}, .pattern = target.rows, .layout = {}},
      from,
      to};
  step.written = {2};
  return step;
}

std::vector<StepPlan> steps_of(const Schedule& schedule, const Fusion& fusion, const Group& group,
                               BufferAssignment& assignment) {
  const Graph& graph = schedule.program.graph;
  const NodeId first = group.nodes.front();
  if (graph[first].op() == Op::paste) return paste_steps(graph, first, assignment);
  if (is_arrangement(graph[first].op())) return arrangement_steps(graph, first, assignment);
  std::vector<StepPlan> steps;
  steps.push_back(step_for(schedule, fusion, group, assignment));
  return steps;
}

/// Finds the codes of each check, and the step that writes them.
void place_checks(Schedule& schedule, std::span<const NodeId> roots, BufferAssignment& assignment) {
  if (schedule.checks.empty()) return;
  const Graph& graph = schedule.program.graph;
  const std::vector<NodeId> computed = graph.reachable(roots);
  std::erase_if(schedule.checks, [&](const Check& check) {
    return !std::ranges::binary_search(computed, check.factor);
  });

  std::map<int, std::size_t> first_users;
  for (std::size_t index = 0; index < schedule.steps.size(); ++index) {
    for (const Operand& operand : schedule.steps[index].operands)
      first_users.try_emplace(operand.buffer, index);
  }
  for (Check& check : schedule.checks) {
    check.codes = assignment.viewed(graph[check.codes_node]).buffer;
    check.op = graph[check.factor].op();
    check.step = first_users.at(check.codes);
  }
}

Fusing fusing_for(const Schedule& schedule) {
  if (schedule.lowering != Lowering::jit) return Fusing::never;
  return schedule.asked == Lowering::jit ? Fusing::always : Fusing::where_it_pays;
}

void note_used_patterns(Schedule& schedule) {
  schedule.used_patterns.assign(schedule.program.graph.patterns.size(), false);
  schedule.listed_patterns = schedule.used_patterns;
  const auto use = [&](PatternId pattern, bool lists = true) {
    if (pattern == no_pattern) return;
    schedule.used_patterns[pattern] = true;
    if (lists) schedule.listed_patterns[pattern] = true;
  };
  for (const Buffer& buffer : schedule.buffers) use(buffer.pattern);
  for (const IndexMapFormula& map : schedule.index_maps) use(map.from);
  for (const StepPlan& step : schedule.steps) {
    use(step.swept_pattern());
    for (const Operand& operand : step.operands)
      use(operand.pattern, step.kernel_if<TileKernel>() == nullptr);
  }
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
    BufferAssignment assignment(schedule.program, schedule.rewritten, roots, fusion.stored,
                                placements, staged);
    schedule.steps.clear();
    for (const Group& group : fusion.groups) {
      for (StepPlan& step : steps_of(schedule, fusion, group, assignment))
        append_step(schedule, std::move(step), assignment);
    }
    if (!schedule.program.machine.gpu()) merge_private_factors(schedule.steps);
    for (std::size_t index = 0; index < staged.size(); ++index) {
      if (!staged[index] || placements[index].node == none) continue;
      const Operand &from = assignment.computed_output(index), &to = assignment.final_output(index);
      const std::optional<Target>& target = schedule.program.targets[index];
      append_step(schedule,
                  takes_rows(target) ? staged_rows(from, to, *target) : staged_copy(from, to),
                  assignment);
    }
    place_checks(schedule, roots, assignment);
    schedule.buffers = std::move(assignment.buffers);
    schedule.index_maps = std::move(assignment.index_maps);
  };

  // Write every target directly, unless that turns out to destroy a value that is still needed,
  // or to come before a failure.
  std::vector<bool> staged(placements.size());
  for (std::size_t index = 0; index < staged.size(); ++index)
    staged[index] = takes_rows(schedule.program.targets[index]);
  build(staged);
  if (stage_unsafe_targets(schedule, staged)) build(staged);
  note_used_patterns(schedule);
}

}  // namespace dsl::detail
