// How a node is spelled in reports, in the notation that users write.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "graph/basic_graph.hpp"

namespace dsl::detail {

struct Text {
  enum Precedence : std::uint8_t { comparison, additive, multiplicative, prefix, postfix };

  static Text of_number(double value) {
    const std::string digits = fmt::format("{:g}", value);
    return {digits, digits.starts_with('-') ? prefix : postfix};
  }
  std::string within(int context) const { return precedence < context ? "(" + text + ")" : text; }

  std::string text;
  Precedence precedence = postfix;
};

/// What the slots and patterns of a call are called.
struct Vocabulary {
  std::vector<std::string> inputs;
  std::vector<double> numbers;
  std::vector<std::string> patterns;
};

template <class NodeType>
struct Spelling {
  const BasicGraph<NodeType>& graph;
  const NodeType& node;
  std::vector<Text> operands;
  const PatternTable& patterns;
  const Vocabulary& vocabulary;

  const std::string& pattern() const { return vocabulary.patterns[node.pattern]; }

  std::vector<std::string> arguments() const {
    std::vector<std::string> texts;
    texts.reserve(operands.size());
    for (const Text& operand : operands) texts.push_back(operand.text);
    return texts;
  }

  static Text call(std::string_view name, const std::vector<std::string>& arguments) {
    return {fmt::format("{}({})", name, fmt::join(arguments, ", "))};
  }

  /// A call by the operation's name, with `more` after the operands.
  template <class... More>
  Text call_with(const More&... more) const {
    std::vector<std::string> all = arguments();
    (all.push_back(fmt::format("{}", more)), ...);
    return call(name_of(node.operation), all);
  }

  /// The first operand, followed by `suffix`.
  Text member(std::string_view suffix) const {
    return {fmt::format("{}{}", operands.front().within(Text::postfix), suffix)};
  }

  Text infix(std::string_view symbol, Text::Precedence precedence) const {
    return {fmt::format("{} {} {}", operands[0].within(precedence), symbol,
                        operands[1].within(precedence + 1)),
            precedence};
  }
};

template <class NodeType>
Text as_call(const Spelling<NodeType>& of) {
  return of.call_with();
}

template <class NodeType>
Text as_call_at_pattern(const Spelling<NodeType>& of) {
  return of.call_with("at " + of.pattern());
}

}  // namespace dsl::detail
