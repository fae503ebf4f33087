// The graph before and after planning, for Graphviz.
#include <fmt/format.h>

#include "graph/sizes/shapes.hpp"
#include "graph/units.hpp"
#include "planner/report/summary.hpp"

namespace dsl::detail {
namespace {

std::string dot_escaped(std::string_view text) {
  std::string result;
  for (const char character : text) {
    if (character == '"' || character == '\\') result += '\\';
    if (character == '&') {
      result += "&amp;";
    } else {
      result += static_cast<unsigned char>(character) < ' ' ? ' ' : character;
    }
  }
  return result;
}

/// One of the two pictures. Its nodes' names start with `prefix`.
template <class NodeType>
class Picture {
 public:
  Picture(const BasicGraph<NodeType>& graph, const Notation& notation, char prefix,
          std::span<const NodeId> outputs)
      : graph_(graph),
        notation_(notation),
        prefix_(prefix),
        nodes_(graph.reachable(outputs)),
        undrawn_(graph.size()) {
    for (const NodeId id : nodes_) undrawn_[id] = true;
  }

  void add_step(const Schedule& schedule, std::size_t index) {
    const StepPlan& step = schedule.steps[index];
    text_ += fmt::format(
        "    subgraph cluster_step{0} {{\n      label=\"{0}. {1} ({2})\"; labelloc=b; "
        "style=filled; fillcolor=\"#fdf3d8\";\n",
        index + 1, dot_escaped(step.name), step.origin);
    for (const NodeId id : step.nodes) add_node(id, "      ");
    text_ += "    }\n";
  }

  std::string finished(std::string_view title) {
    for (const NodeId id : nodes_) add_node(id, "    ");
    for (const NodeId id : nodes_) {
      for (const NodeId operand : graph_[id].operands) {
        text_ += fmt::format("    {0}{1} -> {0}{2};\n", prefix_, operand, id);
      }
    }
    return fmt::format("  subgraph cluster_{} {{\n    label=\"{}\";\n{}  }}\n", prefix_, title,
                       text_);
  }

 private:
  void add_node(NodeId id, std::string_view indent) {
    if (!undrawn_[id]) return;
    undrawn_[id] = false;
    const NodeType& node = graph_[id];
    const std::string shape = node.scalar() ? ""
                                            : fmt::format("\\n{}{}", shape_text(node.shape),
                                                          node.sparse() ? " sparse" : "");
    text_ += fmt::format("{}{}{} [label=\"{}{}\"{}];\n", indent, prefix_, id,
                         dot_escaped(notation_.label(graph_, id)), shape,
                         node.operands.empty() ? ", fillcolor=\"#dfeaf7\"" : "");
  }

  const BasicGraph<NodeType>& graph_;
  const Notation& notation_;
  char prefix_;
  std::vector<NodeId> nodes_;
  std::vector<bool> undrawn_;
  std::string text_;
};

/// A rank's steps compute no node of the whole graph, so they are drawn in a line of their own.
std::string steps_in_order(const Summary& summary) {
  std::string text;
  for (std::size_t index = 0; index < summary.steps.size(); ++index) {
    const Step& step = summary.steps[index];
    text += fmt::format("    s{} [label=\"{}. {}\\n{}\"];\n", index, index + 1,
                        dot_escaped(step.name), bytes_text(step.bytes));
    if (index > 0) text += fmt::format("    s{} -> s{};\n", index - 1, index);
  }
  return fmt::format("  subgraph cluster_s {{\n    label=\"on rank {}\";\n{}  }}\n", summary.rank,
                     text);
}

}  // namespace

std::string render_dot(const ReportSubject& subject, const Notation& notation,
                       const Summary& summary) {
  const Schedule& schedule = subject.schedule;
  Picture<WrittenNode> written(schedule.program.written, notation, 'w', schedule.program.outputs);
  Picture<Node> planned(schedule.program.graph, notation, 'p', schedule.rewritten);
  for (std::size_t index = 0; summary.rank.empty() && index < schedule.steps.size(); ++index)
    planned.add_step(schedule, index);
  return fmt::format(
      "digraph plan {{\n  fontname=Helvetica;\n  node [shape=box, style=\"rounded,filled\", "
      "fillcolor=white, fontname=Helvetica];\n{}{}{}}}\n",
      written.finished("as written"), planned.finished("as planned"),
      summary.rank.empty() ? "" : steps_in_order(summary));
}

}  // namespace dsl::detail
