// Nodes and patterns in the notation that users write.
#pragma once

#include "graph/ops/spelling.hpp"
#include "planner/report/report.hpp"

namespace dsl::detail {

class Notation {
 public:
  Notation(const Schedule& schedule, const Labels& labels);

  /// A leaf's name or value, or else the node's operation.
  template <class NodeType>
  std::string label(const BasicGraph<NodeType>& graph, NodeId id) const;

  // One line for each output. Shared, named and long parts get lines of their own before it.
  std::vector<std::string> written_lines() const;
  std::vector<std::string> rewritten_lines() const;

 private:
  using Names = std::map<NodeId, std::string>;

  void name_inputs();
  void name_patterns();
  std::string target_name(std::size_t output) const;
  template <class NodeType>
  std::vector<std::string> lines(const BasicGraph<NodeType>& graph, std::span<const NodeId> outputs,
                                 const Names& names) const;

  const Schedule& schedule_;
  const Program& program_;
  const Labels& labels_;
  Vocabulary vocabulary_;
  std::map<Index, NodeId> input_nodes_;  ///< by slot
};

}  // namespace dsl::detail
