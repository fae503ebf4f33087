// The one node type, and the hash-consed graph that holds every version of an expression.
#pragma once

#include <boost/container/static_vector.hpp>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <unordered_map>
#include <vector>

#include "dsl/detail/operation.hpp"
#include "graph/pattern_table.hpp"

namespace dsl::detail {

using NodeId = std::int32_t;
using NodeList = boost::container::static_vector<NodeId, 3>;

/// How far a product, sum or norm is still as the user wrote it.
enum class Order : std::uint8_t {
  free,
  pinned,        ///< by `as_written`
  reassociated,  ///< by the planner
};

struct Node {
  Operation operation;
  DType dtype = DType::f32;
  Shape shape;
  PatternId pattern = no_pattern;
  NodeList operands = {};

  Op op() const { return operation.op; }
  bool is(Function function) const { return op() == Op::map && operation.function == function; }
  bool sparse() const { return pattern != no_pattern; }
  bool scalar() const { return !sparse() && shape.single(); }
  /// It is kept in the operation, so that it follows a product under masks and parts.
  Order order() const { return static_cast<Order>(operation.arguments[0]); }
  bool has_order() const;
  bool pinned() const { return has_order() && order() == Order::pinned; }
  /// Reads its operand's memory through another layout, and computes nothing.
  bool view() const;

  bool operator==(const Node&) const = default;
};

/// Nodes are only ever added, after their operands, so ascending ids are an order of evaluation
/// and references stay valid.
class Graph {
 public:
  /// The id of the node, which is new unless an equal one exists.
  NodeId add(const Node& node);

  /// Adds an operation as a user writes it, and infers its pattern.
  NodeId add_written(const Operation& operation, const Type& type, const NodeList& operands);

  const Node& operator[](NodeId id) const { return nodes_[id]; }
  const Node& operand(const Node& node, std::size_t position = 0) const {
    return nodes_[node.operands[position]];
  }
  NodeId size() const { return static_cast<NodeId>(nodes_.size()); }

  /// The nodes that `roots` need, in ascending order.
  std::vector<NodeId> reachable(std::span<const NodeId> roots) const;
  /// For each node: how often it is a root, or an operand of a node that they need.
  std::vector<int> reader_counts(std::span<const NodeId> roots) const;

  /// The pattern of an elementwise function of `operands`, if it is sparse.
  PatternId elementwise_pattern(Function function, const NodeList& operands);

  PatternTable patterns;

 private:
  struct Hash {
    std::size_t operator()(const Node& node) const;
  };

  PatternId written_pattern(const Operation& operation, const Shape& shape,
                            const NodeList& operands);

  std::deque<Node> nodes_;
  std::unordered_map<Node, NodeId, Hash> ids_;
};

}  // namespace dsl::detail
