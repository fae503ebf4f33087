// Nodes and patterns in the notation that users write.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "planner/report/report.hpp"

namespace dsl::detail {

class Notation {
 public:
  Notation(const Program& program, const Labels& labels);

  /// A leaf's name or value, or else the node's operation.
  std::string label(NodeId id) const;

  /// One line for each output. Shared, named and long parts get lines of their own before it.
  std::vector<std::string> lines(std::span<const NodeId> outputs) const;

 private:
  struct Text {
    std::string text;
    int precedence = 0;

    std::string within(int context) const { return precedence < context ? "(" + text + ")" : text; }
  };

  void name_inputs();
  void name_patterns();
  std::string target_name(std::size_t output) const;
  Text text_of(NodeId id, const std::map<NodeId, Text>& texts) const;
  Text call_text(const Node& node, std::vector<std::string> arguments) const;

  const Program& program_;
  const Graph& graph_;
  const Labels& labels_;
  std::map<NodeId, std::string> names_;
  std::vector<std::string> patterns_;
};

}  // namespace dsl::detail
