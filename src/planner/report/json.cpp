// The report that programs read.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "graph/op_table.hpp"
#include "planner/report/summary.hpp"

namespace dsl::detail {
namespace {

std::string json_string(std::string_view text) {
  std::string result = "\"";
  for (const char character : text) {
    if (character == '"' || character == '\\') {
      result += {'\\', character};
    } else if (character == '\n') {
      result += "\\n";
    } else if (static_cast<unsigned char>(character) < ' ') {
      result += fmt::format("\\u{:04x}", static_cast<int>(character));
    } else {
      result += character;
    }
  }
  return result + '"';
}

template <class Range, class Render>
std::string json_array(const Range& items, Render render) {
  std::vector<std::string> rendered;
  rendered.reserve(std::size(items));
  for (const auto& item : items) rendered.push_back(render(item));
  return rendered.empty() ? "[]" : fmt::format("[\n    {}\n  ]", fmt::join(rendered, ",\n    "));
}

}  // namespace

std::string render_json(const ReportSubject& subject, const Notation& notation,
                        const Summary& summary) {
  const Schedule& schedule = subject.schedule;
  const auto operand = [&](NodeId id) {
    const Node& node = schedule.program.graph[id];
    return fmt::format(
        R"({{"name": {}, "type": "{}", "shape": [{}, {}, {}], "entries": {}}})",
        json_string(notation.label(id)), name_of(node.dtype), node.shape.batch, node.shape.rows,
        node.shape.cols,
        node.sparse() ? std::to_string(subject.patterns[node.pattern].entries) : "null");
  };
  const auto rewrite = [](const Firing& firing) {
    return fmt::format(R"({{"name": {}, "count": {}, "why": {}, "guard": {}}})",
                       json_string(firing.rule->name), firing.count, json_string(firing.rule->why),
                       firing.rule->guard == exact ? "null" : json_string(firing.rule->guard));
  };
  const auto step = [](const Step& each) {
    return fmt::format(
        R"({{"name": {}, "generated": {}, "why": {}, "hoisted": {}, "flops": {}, "bytes": {}, "seconds": {}, )"
        R"("registers": {}, "spill_bytes": {}, "shared_bytes": {}, "kernel": {}}})",
        json_string(each.name), each.generated, json_string(each.why),
        json_array(each.hoisted, json_string), each.flops, each.bytes, each.seconds, each.registers,
        each.spill_bytes, each.shared_bytes, json_string(each.kernel));
  };
  return fmt::format(R"({{
  "expression": {},
  "operands": {},
  "rewrites": {},
  "rewritten": {},
  "target": "{}",
  "lowering": "{}",
  "steps": {},
  "flops": {},
  "peak_bytes": {},
  "as_written": {{"flops": {}, "temporary_bytes": {}}}
}}
)",
                     json_array(summary.written, json_string), json_array(summary.inputs, operand),
                     json_array(schedule.firings, rewrite),
                     json_array(summary.rewritten, json_string), name_of(schedule.program.machine),
                     schedule.lowering == Lowering::jit ? "jit" : "library",
                     json_array(summary.steps, step), summary.planned.flops, summary.peak_bytes,
                     summary.unplanned.flops, summary.unplanned.temporary_bytes);
}

}  // namespace dsl::detail
