// The report that people read.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "graph/function_table.hpp"
#include "graph/sizes/shapes.hpp"
#include "graph/units.hpp"
#include "planner/report/summary.hpp"

namespace dsl::detail {
namespace {

using Lines = std::vector<std::string>;

constexpr std::size_t longest_section = 24;
constexpr std::size_t line_width = 84;

void append_section(std::string& text, std::string_view heading, Lines lines, bool whole = false) {
  if (lines.size() > longest_section && !whole) {
    const auto kept = static_cast<std::ptrdiff_t>(longest_section / 2);
    lines[kept] = fmt::format("... {} more lines", lines.size() - longest_section + 1);
    lines.erase(lines.begin() + kept + 1, lines.end() - kept + 1);
  }
  for (const std::string& line : lines) {
    text += fmt::format("{:<12}{}\n", heading, line);
    heading = "";
  }
}

Lines operand_lines(const ReportSubject& subject, const Notation& notation,
                    const Summary& summary) {
  const WrittenGraph& graph = subject.schedule.program.written;
  Lines lines;
  std::optional<DType> last_dtype;
  for (const NodeId id : summary.inputs) {
    const WrittenNode& input = graph[id];
    std::string item = fmt::format("{} {}", notation.label(graph, id), shape_text(input.shape));
    if (input.sparse())
      item += fmt::format(" ({} entries)", subject.patterns[input.pattern].entries);
    const DType dtype = subject.schedule.program.stored_type(input.get<attr::Slot>());
    if (last_dtype != dtype) item = fmt::format("{}: {}", name_of(dtype), item);
    last_dtype = dtype;
    if (!lines.empty()) lines.back() += ",";
    if (lines.empty() || lines.back().size() + item.size() > line_width) {
      lines.push_back(item);
    } else {
      lines.back() += " " + item;
    }
  }
  return lines;
}

Lines rewrite_lines(const std::vector<Firing>& firings) {
  Lines names;
  std::size_t width = 0;
  for (const Firing& firing : firings) {
    names.push_back(firing.count == 1 ? std::string(firing.rule->name)
                                      : fmt::format("{} x{}", firing.rule->name, firing.count));
    width = std::max(width, names.back().size());
  }
  for (std::size_t index = 0; index < firings.size(); ++index) {
    names[index] = fmt::format("{:<{}}  {}", names[index], width, firings[index].rule->why);
  }
  return names.empty() ? Lines{"none"} : names;
}

bool weighs_tiles(const StepPlan& step) {
  return step.kernel_if<TileKernel>() != nullptr ||
         (step.is_sweep() && step.sweep().samples_scattered_mask);
}

Lines step_lines(const ReportSubject& subject, const Summary& summary) {
  std::size_t width = 0;
  for (const Step& step : summary.steps) width = std::max(width, step.name.size());
  Lines lines;
  for (std::size_t index = 0; index < summary.steps.size(); ++index) {
    const Step& step = summary.steps[index];
    lines.push_back(fmt::format("{:>{}}. {:<{}}  {:<9}  {:>10}  {:>9}", index + 1,
                                std::to_string(summary.steps.size()).size(), step.name, width,
                                subject.schedule.steps[index].origin, flops_text(step.flops),
                                bytes_text(step.bytes)));
    if (!subject.seconds.empty())
      lines.back() += fmt::format("  {:>8}", seconds_text(step.seconds));
    if (!step.hoisted.empty())
      lines.push_back(fmt::format("   hoisted: {}", fmt::join(step.hoisted, ", ")));
    for (const std::string& detail : step.details) lines.push_back("   " + detail);
    for (const std::string& transfer : step.transfers) lines.push_back("   for " + transfer);
    if (!subject.schedule.program.machine.gpu() && !weighs_tiles(subject.schedule.steps[index]))
      continue;
    lines.push_back(fmt::format("   why: {}", step.why));
    if (step.registers == 0) continue;
    lines.push_back(fmt::format("   {} registers, {} spilled, {} of shared memory", step.registers,
                                bytes_text(step.spill_bytes), bytes_text(step.shared_bytes)));
  }
  if (lines.empty()) return {"none"};
  const std::string_view reason = subject.schedule.reason;
  if (!reason.empty()) lines.push_back(fmt::format("(no kernel is generated: {})", reason));
  return lines;
}

std::string totals_line(const Totals& totals) {
  return fmt::format("{} and {} of temporaries", flops_text(totals.flops),
                     bytes_text(totals.temporary_bytes));
}

}  // namespace

std::string render_text(const ReportSubject& subject, const Notation& notation,
                        const Summary& summary) {
  std::string text;
  append_section(text, "expression", summary.written);
  append_section(text, "operands", operand_lines(subject, notation, summary));
  append_section(text, "rewrites", rewrite_lines(subject.schedule.firings));
  if (summary.rewritten != summary.written) append_section(text, "becomes", summary.rewritten);
  const Machine& machine = subject.schedule.program.machine;
  if (machine.gpu()) append_section(text, "target", {name_of(machine)});
  if (!summary.rank.empty()) append_section(text, "rank", {summary.rank});
  append_section(text, "steps", step_lines(subject, summary),
                 !subject.seconds.empty() || !summary.rank.empty());
  append_section(text, "as written", {totals_line(summary.unplanned)});
  append_section(text, "as planned", {totals_line(summary.planned)});
  return text;
}

}  // namespace dsl::detail
