#include "planner/report/notation.hpp"

#include <set>

#include "graph/ops/definition.hpp"

namespace dsl::detail {
namespace {

/// A part longer than this gets a line of its own.
constexpr std::size_t longest_part = 72;

char letter_for(const WrittenNode& input) {
  if (input.sparse()) return 'S';
  if (input.shape.batch != 1) return 'B';
  if (input.scalar()) return 's';
  return input.shape.cols == 1 ? 'v' : 'M';
}

std::string_view format_of(PatternOp op) {
  switch (op) {
    case PatternOp::input: return "";
    case PatternOp::identity: return "I";
    case PatternOp::full: return "all";
    case PatternOp::transpose: return "{0}.t()";
    case PatternOp::tril: return "tril({0})";
    case PatternOp::triu: return "triu({0})";
    case PatternOp::block: return "block({0})";
    case PatternOp::unite: return "({0} | {1})";
    case PatternOp::intersect: return "({0} & {1})";
    case PatternOp::subtract: return "({0} & !{1})";
    case PatternOp::product: return "({0} * {1})";
    case PatternOp::renumber: return "renumbered({0})";
    case PatternOp::beside: return "hstack({0}, {1})";
    case PatternOp::above: return "vstack({0}, {1})";
    case PatternOp::repeating: return "repeating";
    case PatternOp::interleaved: return "interleaved";
    case PatternOp::first_places: return "first_places({0})";
    case PatternOp::first_uses: return "distinct({0})";
  }
  __builtin_unreachable();
}

bool only_selects(const Node& node) { return node.view(); }

bool only_selects(const WrittenNode& node) {
  const Nature nature = definition_of(node.op()).nature;
  return nature == Nature::view || (nature == Nature::view_if_dense && !node.sparse());
}

}  // namespace

Notation::Notation(const Schedule& schedule, const Labels& labels)
    : schedule_(schedule), program_(schedule.program), labels_(labels) {
  vocabulary_.numbers = labels.numbers;
  vocabulary_.inputs.resize(program_.input_types.size());
  vocabulary_.patterns.resize(program_.graph.patterns.size());
  name_inputs();
  name_patterns();
}

void Notation::name_inputs() {
  std::set<std::string> taken;
  for (const auto& [id, name] : labels_.names) taken.insert(name);
  std::map<char, int> counts;
  for (const NodeId id : program_.written.reachable(program_.outputs)) {
    const WrittenNode& node = program_.written[id];
    if (node.op() != WrittenOp::input) continue;
    const Index slot = node.get<attr::Slot>().index;
    input_nodes_[slot] = id;
    std::string& name = vocabulary_.inputs[slot];
    if (labels_.names.contains(id)) name = labels_.names.at(id);
    while (name.empty()) {
      name = fmt::format("{}{}", letter_for(node), ++counts[letter_for(node)]);
      if (taken.contains(name)) name.clear();
    }
    if (node.sparse() && vocabulary_.patterns[node.pattern].empty())
      vocabulary_.patterns[node.pattern] = name;
  }
}

void Notation::name_patterns() {
  std::vector<std::string>& names = vocabulary_.patterns;
  int lists = 0;
  for (PatternId id = 0; id < std::ssize(names); ++id) {
    const PatternFormula& formula = program_.graph.patterns[id];
    if (formula.op == PatternOp::input) {
      const bool is_list = program_.graph.patterns.stats(id).is_list;
      if (names[id].empty())
        names[id] = is_list ? fmt::format("ids{}", ++lists) : fmt::format("pattern{}", id);
      continue;
    }
    const auto operand = [&](PatternId of) { return of == no_pattern ? "" : names[of]; };
    names[id] =
        fmt::format(fmt::runtime(format_of(formula.op)), operand(formula.a), operand(formula.b));
    if (names[id].size() > longest_part / 2) names[id] = fmt::format("pattern{}", id);
  }
}

template <class NodeType>
std::string Notation::label(const BasicGraph<NodeType>& graph, NodeId id) const {
  const NodeType& node = graph[id];
  if (!node.operands.empty()) return name_of(node.operation);
  return definition_of(node.op())
      .spelling({graph, node, {}, program_.graph.patterns, vocabulary_})
      .text;
}

template std::string Notation::label(const BasicGraph<WrittenNode>&, NodeId) const;
template std::string Notation::label(const BasicGraph<Node>&, NodeId) const;

std::string Notation::target_name(std::size_t output) const {
  if (!labels_.targets[output].empty()) return labels_.targets[output];
  if (const std::optional<Target>& target = program_.targets[output]) {
    Extents shape = program_.written[program_.outputs[output]].shape;
    if (target->rows != no_pattern) shape.rows = program_.graph.patterns[target->rows].cols;
    for (const Alias& alias : target->aliases) {
      if (alias.same_origin && program_.written[input_nodes_.at(alias.input)].shape == shape)
        return vocabulary_.inputs[alias.input];
    }
  }
  return program_.outputs.size() == 1 ? "" : fmt::format("result{}", output + 1);
}

template <class NodeType>
std::vector<std::string> Notation::lines(const BasicGraph<NodeType>& graph,
                                         std::span<const NodeId> outputs,
                                         const Names& names) const {
  const std::vector<int> readers = graph.reader_counts(outputs);
  std::vector<std::string> result;
  std::map<NodeId, Text> texts;
  int temporaries = 0;
  for (const NodeId id : graph.reachable(outputs)) {
    const NodeType& node = graph[id];
    Spelling<NodeType> spelling{graph, node, {}, program_.graph.patterns, vocabulary_};
    for (const NodeId operand : node.operands) spelling.operands.push_back(texts.at(operand));
    Text& text = texts[id] = definition_of(node.op()).spelling(spelling);
    if (node.operands.empty()) continue;

    const bool trivial = only_selects(node) && graph.operand(node).operands.empty();
    const bool is_last = readers[id] == 1 && std::ranges::count(outputs, id) == 1;
    const bool unwieldy = readers[id] > 1 || (text.text.size() > longest_part && !is_last);
    if (!names.contains(id) && (!unwieldy || trivial)) continue;
    const std::string name = names.contains(id) ? names.at(id) : fmt::format("t{}", ++temporaries);
    result.push_back(fmt::format("{} = {}", name, text.text));
    text = {name};
  }
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    std::string target = target_name(output);
    std::string_view arrow = "<-";
    const NodeId id = outputs[output];
    if (const auto& to = program_.targets[output];
        to && to->rows != no_pattern &&
        graph[id].shape.rows == program_.graph.patterns[to->rows].rows) {
      target = fmt::format("take_rows({}, {})", target.empty() ? "target" : target,
                           vocabulary_.patterns[to->rows]);
      if (to->adds_rows) arrow = "+=";
    }
    if (target.empty() && names.contains(id) && !graph[id].operands.empty()) continue;
    result.push_back(target.empty() ? texts[id].text
                                    : fmt::format("{} {} {}", target, arrow, texts[id].text));
  }
  return result;
}

std::vector<std::string> Notation::written_lines() const {
  return lines(program_.written, program_.outputs, labels_.names);
}

/// A name stays for as long as no rule has changed what it stands for.
std::vector<std::string> Notation::rewritten_lines() const {
  Names names;
  for (const auto& [id, name] : labels_.names) {
    if (schedule_.core_nodes[id] >= 0) names.try_emplace(schedule_.core_nodes[id], name);
  }
  return lines(program_.graph, schedule_.rewritten, names);
}

}  // namespace dsl::detail
