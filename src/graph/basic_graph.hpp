// A hash-consed graph, for written and for core nodes.
#pragma once

#include <boost/container/small_vector.hpp>
#include <deque>
#include <span>
#include <unordered_map>
#include <vector>

#include "graph/pattern_table.hpp"

namespace dsl::detail {

using NodeId = std::int32_t;
using NodeList = boost::container::small_vector<NodeId, 4>;

/// What no rewrite may change of a value.
struct ValueType {
  DType dtype = DType::f32;
  Extents shape;
  PatternId pattern = no_pattern;

  bool operator==(const ValueType&) const = default;
};

/// Nodes are only ever added, after their operands, so ascending ids are an order of evaluation
/// and references stay valid.
template <class NodeType>
class BasicGraph {
 public:
  /// The id of the node, which is new unless an equal one exists.
  NodeId add(const NodeType& node) {
    const auto [found, is_new] = ids_.try_emplace(node, size());
    if (is_new) nodes_.push_back(node);
    return found->second;
  }

  /// The same, but new in any case.
  NodeId add_apart(const NodeType& node) {
    nodes_.push_back(node);
    return size() - 1;
  }

  const NodeType& operator[](NodeId id) const { return nodes_[id]; }
  const NodeType& operand(const NodeType& node, std::size_t position = 0) const {
    return nodes_[node.operands[position]];
  }
  NodeId size() const { return static_cast<NodeId>(nodes_.size()); }

  /// The nodes that `roots` need, in ascending order.
  std::vector<NodeId> reachable(std::span<const NodeId> roots) const {
    std::vector<bool> needed(nodes_.size());
    for (const NodeId root : roots) needed[root] = true;
    std::vector<NodeId> descending;
    for (NodeId id = size() - 1; id >= 0; --id) {
      if (!needed[id]) continue;
      descending.push_back(id);
      for (const NodeId operand : nodes_[id].operands) needed[operand] = true;
    }
    return {descending.rbegin(), descending.rend()};
  }

  /// For each node: how often it is a root, or an operand of a node that they need.
  std::vector<int> reader_counts(std::span<const NodeId> roots) const {
    std::vector<int> readers(nodes_.size());
    for (const NodeId root : roots) ++readers[root];
    for (const NodeId id : reachable(roots)) {
      for (const NodeId operand : nodes_[id].operands) ++readers[operand];
    }
    return readers;
  }

  /// Frees what only adding nodes needs.
  void finish() { ids_ = decltype(ids_)(); }

  /// For a finished graph.
  void substitute(const SymbolValues& values) {
    for (NodeType& node : nodes_) node.substitute(values);
  }

 private:
  struct Hash {
    std::size_t operator()(const NodeType& node) const { return node.hash(); }
  };

  std::deque<NodeType> nodes_;
  std::unordered_map<NodeType, NodeId, Hash> ids_;
};

}  // namespace dsl::detail
