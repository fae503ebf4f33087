#include "planner/report/notation.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <set>

#include "graph/build.hpp"
#include "graph/op_table.hpp"

namespace dsl::detail {
namespace {

enum Precedence : std::uint8_t { comparison, additive, multiplicative, prefix, postfix };

/// A part longer than this gets a line of its own.
constexpr std::size_t longest_part = 72;

struct Infix {
  std::string_view symbol;
  Precedence precedence;
};

std::optional<Infix> infix_of(const Graph& graph, const Node& node) {
  if (node.op() == Op::product) return Infix{"*", multiplicative};
  if (node.op() != Op::map) return {};
  switch (node.operation.function) {
    case Function::add: return Infix{"+", additive};
    case Function::subtract: return Infix{"-", additive};
    case Function::divide: return Infix{"/", multiplicative};
    case Function::less: return Infix{"<", comparison};
    case Function::less_equal: return Infix{"<=", comparison};
    case Function::greater: return Infix{">", comparison};
    case Function::greater_equal: return Infix{">=", comparison};
    case Function::multiply:
      if (!graph.operand(node, 0).scalar() && !graph.operand(node, 1).scalar()) return {};
      return Infix{"*", multiplicative};
    default: return {};
  }
}

/// How many of an operation's arguments users write.
std::size_t written_arguments(const Node& node) {
  switch (node.op()) {
    case Op::tril:
    case Op::triu: return node.operation.arguments[0] != 0 ? 1 : 0;
    case Op::split_cols: return 1;
    case Op::unflatten: return 2;
    case Op::paste: return node.operation.arguments == Operation{}.arguments ? 0 : 3;
    default: return 0;
  }
}

char letter_for(const Node& input) {
  if (input.sparse()) return 'S';
  if (input.shape.batch != 1) return 'B';
  if (input.scalar()) return 's';
  return input.shape.cols == 1 ? 'v' : 'M';
}

}  // namespace

Notation::Notation(const Program& program, const Labels& labels)
    : program_(program),
      graph_(program.graph),
      labels_(labels),
      names_(labels.names),
      patterns_(graph_.patterns.size()) {
  name_inputs();
  name_patterns();
}

void Notation::name_inputs() {
  std::set<std::string> taken;
  for (const auto& [id, name] : names_) taken.insert(name);
  std::map<char, int> counts;
  for (const NodeId id : graph_.reachable(program_.written)) {
    const Node& node = graph_[id];
    if (node.op() != Op::input) continue;
    while (!names_.contains(id)) {
      const std::string name = fmt::format("{}{}", letter_for(node), ++counts[letter_for(node)]);
      if (!taken.contains(name)) names_[id] = name;
    }
    if (node.sparse() && patterns_[node.pattern].empty()) patterns_[node.pattern] = names_[id];
  }
}

void Notation::name_patterns() {
  static constexpr std::array forms = {
      "",           "I",           "all",         "{0}.t()",      "tril({0})",   "triu({0})",
      "block({0})", "({0} | {1})", "({0} & {1})", "({0} & !{1})", "({0} * {1})", "renumbered({0})"};
  for (PatternId id = 0; id < graph_.patterns.size(); ++id) {
    const PatternFormula& formula = graph_.patterns[id];
    if (formula.op == PatternOp::input) continue;
    const auto operand = [&](PatternId of) { return of == no_pattern ? "" : patterns_[of]; };
    patterns_[id] = fmt::format(fmt::runtime(forms[static_cast<std::size_t>(formula.op)]),
                                operand(formula.a), operand(formula.b));
    if (patterns_[id].size() > longest_part / 2) patterns_[id] = fmt::format("pattern{}", id);
  }
}

std::string Notation::label(NodeId id) const {
  const Node& node = graph_[id];
  switch (node.op()) {
    case Op::input: return names_.at(id);
    case Op::number: return fmt::format("{:g}", labels_.numbers[node.operation.arguments[0]]);
    case Op::constant: return fmt::format("{:g}", constant_value(node));
    case Op::random_key: return "rng";
    case Op::info: return "info";
    default: return std::string(name_of(node.operation));
  }
}

std::string Notation::target_name(std::size_t output) const {
  if (!labels_.targets[output].empty()) return labels_.targets[output];
  if (const std::optional<Target>& target = program_.targets[output]) {
    for (const auto& [id, name] : names_) {
      const Node& node = graph_[id];
      const bool is_target = std::ranges::any_of(target->aliases, [&](const Alias& alias) {
        return alias.same_origin &&
               node.operation == Operation{Op::input, Function::copy, {alias.input}};
      });
      if (is_target && node.shape == graph_[program_.outputs[output]].shape) return name;
    }
  }
  return program_.outputs.size() == 1 ? "" : fmt::format("result{}", output + 1);
}

std::vector<std::string> Notation::lines(std::span<const NodeId> outputs) const {
  const std::vector<NodeId> nodes = graph_.reachable(outputs);
  std::vector<int> readers(graph_.size());
  for (const NodeId id : outputs) ++readers[id];
  for (const NodeId id : nodes) {
    const NodeList& operands = graph_[id].operands;
    for (const NodeId operand : operands) ++readers[operand];
  }

  std::vector<std::string> result;
  std::map<NodeId, Text> texts;
  int temporaries = 0;
  for (const NodeId id : nodes) {
    const Node& node = graph_[id];
    Text text = text_of(id, texts);
    const auto name = names_.find(id);
    const bool trivial =
        node.operands.empty() || (node.view() && graph_.operand(node).operands.empty());
    const bool is_last = readers[id] == 1 && std::ranges::count(outputs, id) == 1;
    const bool unwieldy = readers[id] > 1 || (text.text.size() > longest_part && !is_last);
    if (!node.operands.empty() && (name != names_.end() || (unwieldy && !trivial))) {
      const std::string own =
          name != names_.end() ? name->second : fmt::format("t{}", ++temporaries);
      result.push_back(fmt::format("{} = {}", own, text.text));
      text = {own, postfix};
    }
    texts[id] = std::move(text);
  }
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    const std::string target = target_name(output);
    const NodeId id = outputs[output];
    if (target.empty() && names_.contains(id) && !graph_[id].operands.empty()) continue;
    result.push_back(target.empty() ? texts[id].text
                                    : fmt::format("{} <- {}", target, texts[id].text));
  }
  return result;
}

Notation::Text Notation::text_of(NodeId id, const std::map<NodeId, Text>& texts) const {
  const Node& node = graph_[id];
  if (node.operands.empty() && !is_generator(node.op())) {
    const std::string text = label(id);
    if (node.op() == Op::constant && node.sparse())
      return {fmt::format("full({}, at {})", text, patterns_[node.pattern]), postfix};
    if (node.op() == Op::constant && !node.scalar())
      return {fmt::format("full({})", text), postfix};
    return {text, text.starts_with('-') ? prefix : postfix};
  }
  std::vector<std::string> operands;
  for (const NodeId operand : node.operands) operands.push_back(texts.at(operand).text);
  if (node.operands.empty()) return call_text(node, operands);

  const Text &a = texts.at(node.operands.front()), &b = texts.at(node.operands.back());
  if (const auto infix = infix_of(graph_, node)) {
    return {fmt::format("{} {} {}", a.within(infix->precedence), infix->symbol,
                        b.within(infix->precedence + 1)),
            infix->precedence};
  }
  if (node.is(Function::negate)) return {"-" + a.within(postfix), prefix};

  const auto member = [&](const std::string& call) {
    return Text{a.within(postfix) + call, postfix};
  };
  const auto& arguments = node.operation.arguments;
  switch (node.op()) {
    case Op::relabel: return a;
    case Op::transpose: return member(".t()");
    case Op::dense: return member(".dense()");
    case Op::values: return member(".values()");
    case Op::cast:
      if (graph_.operand(node).op() == Op::number) return a;
      return member(fmt::format(".cast<{}>()", name_of(node.dtype)));
    case Op::mask: return member(fmt::format(".mask({})", b.text));
    case Op::mask_out: return member(fmt::format(".mask(!{})", b.within(postfix)));
    case Op::sample: return member(fmt::format(".mask({})", patterns_[node.pattern]));
    case Op::slice: return member(fmt::format("[{}]", arguments[0]));
    case Op::block: return member(fmt::format(".block({})", fmt::join(arguments, ", ")));
    case Op::with_values:
      return {fmt::format("{}.with_values({})", patterns_[node.pattern], a.text), postfix};
    case Op::realign:
      if (arguments[0] == 0 || graph_.patterns[node.pattern].op != PatternOp::transpose) break;
      return member(".t()");
    default: break;
  }
  return call_text(node, operands);
}

Notation::Text Notation::call_text(const Node& node, std::vector<std::string> arguments) const {
  for (std::size_t index = 0; index < written_arguments(node); ++index) {
    arguments.push_back(std::to_string(node.operation.arguments[index]));
  }
  const Op op = node.op();
  const bool flagged = node.operation.arguments[0] != 0;
  if (flagged && (op == Op::substitute || op == Op::lu_solve)) arguments.emplace_back("transposed");
  if (flagged && (op == Op::cholesky || op == Op::cholesky_solve || op == Op::solve_triangular)) {
    arguments.insert(arguments.begin() + (op == Op::cholesky ? 1 : 2), "upper");
  }
  if (op == Op::dropout) std::swap(arguments[1], arguments[2]);
  if (op == Op::realign || op == Op::sddmm || op == Op::sampled_spmm || op == Op::spgemm ||
      op == Op::masked_spgemm) {
    arguments.push_back("at " + patterns_[node.pattern]);
  }
  std::string_view name = node.is(Function::multiply) ? "hadamard" : name_of(node.operation);
  if (op == Op::gradient && node.operands.size() == 3) name = "vjp";
  return {fmt::format("{}({})", name, fmt::join(arguments, ", ")), postfix};
}

}  // namespace dsl::detail
