#include "planner/report/report.hpp"

#include <algorithm>

#include "dsl/detail/term.hpp"
#include "graph/ops/definition.hpp"
#include "graph/sizes/shapes.hpp"
#include "planner/cost.hpp"
#include "planner/report/summary.hpp"

namespace dsl::detail {
namespace {

double value_bytes(const Extents& shape, PatternId pattern, DType dtype,
                   std::span<const double> entries) {
  return stored_values(shape, pattern, entries) * static_cast<double>(size_of(dtype));
}

/// The list that names the rows of the operand which the step touches, if there is one.
PatternId list_through(const Schedule& schedule, const StepPlan& step, const Operand& operand) {
  if (const auto* copy = step.kernel_if<built_in::CopyRows>())
    return &operand == &step.operands[copy->puts ? 2 : 1] ? step.operands[0].pattern : no_pattern;
  if (operand.index_map == none) return no_pattern;
  const IndexMapFormula& map = schedule.index_maps[operand.index_map];
  return map.of_list ? map.from : no_pattern;
}

/// Each operand and each pattern moved once.
double traffic_of(const Schedule& schedule, const StepPlan& step, std::span<const double> entries) {
  const PatternTable& table = schedule.program.graph.patterns;
  const auto index_size = [&](PatternId id) { return table.stats(id).wide ? 8.0 : 4.0; };
  double bytes = 0;
  std::vector<PatternId> walked;
  if (step.is_sweep() && step.sweep().domain.on_pattern()) walked = {step.swept_pattern()};
  for (const Operand& operand : step.operands) {
    if (operand.buffer == none || schedule.buffers[operand.buffer].role == Buffer::Role::constant)
      continue;
    const double values = value_bytes(operand.shape, operand.pattern, operand.dtype, entries);
    if (const PatternId list = list_through(schedule, step, operand); list != no_pattern) {
      const double share = std::min(1.0, entries[list] / static_cast<double>(operand.shape.rows));
      bytes += share * values + entries[list] * index_size(list);
      continue;
    }
    bytes += values;
    if (operand.index_map != none) {
      bytes += entries[schedule.index_maps[operand.index_map].to] * index_size(operand.pattern);
    } else if (operand.pattern != no_pattern && !step.is_sweep() &&
               step.kernel_if<built_in::Map>() == nullptr &&
               std::ranges::count(walked, operand.pattern) == 0) {
      walked.push_back(operand.pattern);
    }
  }
  for (const PatternId id : walked)
    bytes += (entries[id] + static_cast<double>(table[id].rows)) * index_size(id);
  return bytes;
}

std::string_view setup_name(Setup setup) {
  switch (setup) {
    case Setup::handle: return "handle";
    case Setup::descriptors: return "descriptors";
    case Setup::pointer_arrays: return "pointer arrays";
    case Setup::batched_call: return "parts of the batch";
    case Setup::workspace_query: return "workspace query";
    case Setup::preprocessing: return "preprocessing";
    case Setup::thread_workspaces: return "a workspace for each thread";
    case Setup::thread_factors: return "a factor for each thread";
    case Setup::thread_pivots: return "pivots for each thread";
    case Setup::pivots: return "pivots";
    case Setup::analysis: return "analysis";
    case Setup::iteration_plan: return "the plan of an iteration";
  }
  __builtin_unreachable();
}

Totals unplanned_totals(const Schedule& schedule, std::span<const double> entries) {
  const Graph& graph = schedule.program.graph;
  std::vector<bool> is_output(graph.size());
  for (const NodeId id : schedule.desugared) is_output[id] = true;
  Totals totals;
  for (const NodeId id : graph.reachable(schedule.desugared)) {
    const Node& node = graph[id];
    totals.flops += flops_of(graph, node, entries);
    const bool only_marks = definition_of(node.op()).nature == Nature::mark;
    if (!is_leaf(node.op()) && !node.view() && !is_output[id] && !only_marks) {
      totals.temporary_bytes += value_bytes(node.shape, node.pattern, node.dtype, entries);
    }
  }
  return totals;
}

}  // namespace

Summary summary_of(const ReportSubject& subject, const Notation& notation) {
  const Schedule& schedule = subject.schedule;
  const Graph& graph = schedule.program.graph;
  std::vector<double> entries;
  for (const PatternSize& size : subject.patterns)
    entries.push_back(static_cast<double>(size.entries));

  Summary summary;
  summary.written = notation.written_lines();
  summary.rewritten = notation.rewritten_lines();
  const WrittenGraph& written = schedule.program.written;
  for (const NodeId id : written.reachable(schedule.program.outputs)) {
    if (written[id].op() == WrittenOp::input) summary.inputs.push_back(id);
  }
  for (std::size_t index = 0; index < schedule.steps.size(); ++index) {
    const StepPlan& planned = schedule.steps[index];
    Step step;
    step.name = planned.name;
    step.generated = planned.origin == "generated";
    step.why = planned.why;
    for (const Setup setup : planned.setup) step.hoisted.emplace_back(setup_name(setup));
    if (!subject.details.empty()) step.details = subject.details[index];
    if (step.generated) {
      step.source = subject.sources[index].text;
      step.kernel = step.source.substr(subject.sources[index].kernel_at);
    }
    const KernelResources& resources = subject.resources[index];
    step.registers = resources.registers;
    step.spill_bytes = resources.spill_bytes;
    step.shared_bytes = resources.shared_bytes;
    for (const NodeId id : planned.nodes) step.flops += flops_of(graph, graph[id], entries);
    step.bytes = traffic_of(schedule, planned, entries);
    if (!subject.seconds.empty()) step.seconds = subject.seconds[index];
    if (!subject.transfers.empty()) step.transfers = subject.transfers[index];
    summary.planned.flops += step.flops;
    summary.steps.push_back(std::move(step));
  }
  summary.peak_bytes =
      saturating_sum(memory_needs(schedule, subject.patterns).arena, subject.step_workspace);
  summary.planned.temporary_bytes = static_cast<double>(summary.peak_bytes);
  summary.unplanned = unplanned_totals(schedule, entries);
  return summary;
}

Report make_report(const ReportSubject& subject) {
  const Notation notation(subject.schedule, subject.labels);
  return rendered(subject, notation, summary_of(subject, notation));
}

Report rendered(const ReportSubject& subject, const Notation& notation, Summary summary) {
  ReportData data;
  for (const Firing& firing : subject.schedule.firings)
    data.rewrites.emplace_back(firing.rule->name);
  data.peak_bytes = summary.peak_bytes;
  data.text = render_text(subject, notation, summary);
  data.dot = render_dot(subject, notation, summary);
  data.json = render_json(subject, notation, summary);
  data.steps = std::move(summary.steps);
  return Internals::make<Report>(std::move(data));
}

}  // namespace dsl::detail
