// The report that programs read.
#include <nlohmann/json.hpp>

#include "graph/function_table.hpp"
#include "planner/report/summary.hpp"

namespace dsl::detail {

std::string render_json(const ReportSubject& subject, const Notation& notation,
                        const Summary& summary) {
  using Json = nlohmann::ordered_json;
  const Schedule& schedule = subject.schedule;
  Json operands = Json::array(), rewrites = Json::array(), steps = Json::array();
  for (const NodeId id : summary.inputs) {
    const WrittenNode& node = schedule.program.written[id];
    const Shape shape = node.shape;
    operands.push_back(
        {{"name", notation.label(schedule.program.written, id)},
         {"type", name_of(schedule.program.stored_type(node.get<attr::Slot>()))},
         {"shape", {shape.batch, shape.rows, shape.cols}},
         {"entries", node.sparse() ? Json(subject.patterns[node.pattern].entries) : Json()}});
  }
  for (const Firing& firing : schedule.firings) {
    rewrites.push_back(
        {{"name", firing.rule->name},
         {"count", firing.count},
         {"why", firing.rule->why},
         {"guard", firing.rule->guard == exact ? Json() : Json(firing.rule->guard)}});
  }
  for (const Step& step : summary.steps) {
    steps.push_back({{"name", step.name},
                     {"generated", step.generated},
                     {"why", step.why},
                     {"hoisted", step.hoisted},
                     {"flops", step.flops},
                     {"bytes", step.bytes},
                     {"seconds", step.seconds},
                     {"registers", step.registers},
                     {"spill_bytes", step.spill_bytes},
                     {"shared_bytes", step.shared_bytes},
                     {"kernel", step.kernel}});
    if (!step.details.empty()) steps.back()["details"] = step.details;
    if (!step.transfers.empty()) steps.back()["transfers"] = step.transfers;
  }
  Json report = {{"expression", summary.written},
                 {"operands", operands},
                 {"rewrites", rewrites},
                 {"rewritten", summary.rewritten},
                 {"target", name_of(schedule.program.machine)},
                 {"lowering", schedule.lowering == Lowering::jit ? "jit" : "library"},
                 {"steps", steps},
                 {"flops", summary.planned.flops},
                 {"peak_bytes", summary.peak_bytes},
                 {"as_written",
                  {{"flops", summary.unplanned.flops},
                   {"temporary_bytes", summary.unplanned.temporary_bytes}}}};
  if (!summary.rank.empty()) report["rank"] = summary.rank;
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace dsl::detail
