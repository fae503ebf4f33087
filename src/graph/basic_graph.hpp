// A hash-consed graph, for written and for core nodes.
#pragma once

#include <boost/container/small_vector.hpp>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "graph/patterns/pattern_table.hpp"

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
    if (const auto found = ids_.find(&node); found != ids_.end()) return found->second;
    const NodeId id = add_apart(node);
    ids_.emplace(nodes_.back().get(), id);
    return id;
  }

  /// The same, but new in any case.
  NodeId add_apart(const NodeType& node) {
    nodes_.push_back(std::make_shared<const NodeType>(node));
    return size() - 1;
  }

  const NodeType& operator[](NodeId id) const { return *nodes_[id]; }
  const NodeType& operand(const NodeType& node, std::size_t position = 0) const {
    return *nodes_[node.operands[position]];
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
      for (const NodeId operand : nodes_[id]->operands) needed[operand] = true;
    }
    return {descending.rbegin(), descending.rend()};
  }

  /// For each node: how often it is a root, or an operand of a node that they need.
  std::vector<int> reader_counts(std::span<const NodeId> roots) const {
    std::vector<int> readers(nodes_.size());
    for (const NodeId root : roots) ++readers[root];
    for (const NodeId id : reachable(roots)) {
      for (const NodeId operand : nodes_[id]->operands) ++readers[operand];
    }
    return readers;
  }

  /// Frees the nodes that `roots` do not need, whose ids must not be used again. None can be added.
  void finish(std::span<const NodeId> roots) {
    ids_ = decltype(ids_)();
    decltype(nodes_) kept(nodes_.size());
    for (const NodeId id : reachable(roots)) kept[id] = std::move(nodes_[id]);
    nodes_ = std::move(kept);
  }

  /// For a finished graph.
  void substitute(const SymbolValues& values) {
    for (std::shared_ptr<const NodeType>& node : nodes_) {
      if (!node) continue;
      auto substituted = std::make_shared<NodeType>(*node);
      substituted->substitute(values);
      node = std::move(substituted);
    }
  }

 private:
  struct ByValue {
    std::size_t operator()(const NodeType* node) const { return node->hash(); }
    bool operator()(const NodeType* a, const NodeType* b) const { return *a == *b; }
  };

  std::vector<std::shared_ptr<const NodeType>> nodes_;
  std::unordered_map<const NodeType*, NodeId, ByValue, ByValue> ids_;
};

}  // namespace dsl::detail
