#include "planner/steps.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "graph/op_table.hpp"
#include "graph/shapes.hpp"
#include "graph/views.hpp"
#include "planner/fusion.hpp"
#include "planner/hazards.hpp"
#include "planner/homes.hpp"
#include "planner/sweep_builder.hpp"

namespace dsl::detail {
namespace {

/// Below this many multiply-adds, calling BLAS costs more than it saves.
constexpr Index blas_pays_from_terms = 2048;

/// gemv may add its terms one after another, where gemm sums them in blocks.
constexpr Index longest_gemv_sum = 16384;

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
    const bool unfit =
        node.op() == Op::product && target && !suits_blas(output.shape, target->layout);
    // A sweep stores scalars last, so a copy lets a late step write one after all its readers.
    const bool late = schedule.lowering == Lowering::jit && target && is_total(node.op());
    if (output.shape.empty()) {
      placement = {};
    } else if (is_leaf(node.op()) || node.view() || taken[placement.node] || unfit || late) {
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

/// The stages that a user would recognise, such as "sddmm+softmax+spmm".
std::string sweep_name(const Graph& graph, const Group& group) {
  std::vector<std::string_view> stages;
  for (const NodeId id : group.nodes) {
    const Node& node = graph[id];
    const Op op = node.op();
    if (op == Op::map || op == Op::cast || op == Op::sample || op == Op::realign) continue;
    if (is_generator(op) || is_merge(op)) continue;
    stages.push_back(op == Op::spmm && node.shape.cols == 1 ? "spmv" : name_of(op));
  }
  return stages.empty() ? "elementwise" : fmt::format("{}", fmt::join(stages, "+"));
}

Routine product_routine(const std::vector<Operand>& operands) {
  const Shape &a = operands[0].shape, &result = operands[2].shape;
  const auto fits = [](const Operand& operand) {
    const Index largest =
        std::max({operand.shape.rows, operand.shape.cols, operand.layout.row, operand.layout.col});
    return suits_blas(operand.shape, operand.layout) && largest <= std::numeric_limits<int>::max();
  };
  // BLAS sums a dot product in one run, which loses digits when it is long.
  const bool is_dot = result.rows == 1 && result.cols == 1;
  if (is_dot || element_count({a.cols, result.rows, result.cols}) < blas_pays_from_terms ||
      !std::ranges::all_of(operands, fits)) {
    return Routine::built_in;
  }
  const bool thin = result.rows == 1 || result.cols == 1;
  return thin && a.cols <= longest_gemv_sum ? Routine::gemv : Routine::gemm;
}

StepPlan single_operation(const Graph& graph, NodeId id, Homes& homes) {
  const Node& node = graph[id];
  StepPlan step;
  step.nodes = {id};
  step.operation = is_merge(node.op()) ? Operation{Op::map} : node.operation;
  step.name = node.op() == Op::spmm && node.shape.cols == 1 ? "spmv" : name_of(node.operation);
  for (const NodeId operand : node.operands) step.operands.push_back(homes.of(operand));
  if (node.op() == Op::realign) step.operands = {homes.realigned_source(node)};
  step.written = {static_cast<int>(step.operands.size())};
  step.operands.push_back(homes.destination(id));
  if (node.op() == Op::product) step.routine = product_routine(step.operands);
  if (step.routine != Routine::built_in) {
    step.name = fmt::format("{}{}", node.dtype == DType::f32 ? 's' : 'd',
                            step.routine == Routine::gemm ? "gemm" : "gemv");
  }
  return step;
}

StepPlan staged_copy(const Operand& from, const Operand& to) {
  StepPlan step;
  step.name = "copy";
  step.operation = {Op::map};
  step.operands = {from, to};
  step.written = {1};
  return step;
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
  const Fusion fusion = fuse_nodes(graph, roots, schedule.lowering == Lowering::jit);

  const auto build = [&](const std::vector<bool>& staged) {
    Homes homes(schedule.program, roots, fusion.stored, placements, staged);
    schedule.steps.clear();
    for (const Group& group : fusion.groups) {
      schedule.steps.push_back(group.is_sweep ? build_sweep(graph, fusion, group, homes)
                                              : single_operation(graph, group.nodes[0], homes));
      if (group.is_sweep) schedule.steps.back().name = sweep_name(graph, group);
    }
    for (std::size_t index = 0; index < staged.size(); ++index) {
      if (!staged[index]) continue;
      schedule.steps.push_back(
          staged_copy(homes.computed_output(index), homes.final_output(index)));
    }
    schedule.buffers = std::move(homes.buffers);
    schedule.index_maps = std::move(homes.index_maps);
  };

  // Write every target directly, unless that turns out to destroy a value that is still needed.
  build(std::vector<bool>(placements.size()));
  const std::vector<bool> unsafe = unsafe_targets(schedule);
  if (std::ranges::any_of(unsafe, std::identity())) build(unsafe);
  schedule.used_patterns = used_patterns(schedule);
}

}  // namespace dsl::detail
