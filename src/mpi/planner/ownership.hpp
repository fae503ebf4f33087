// Where each node of a global program is at home: on the ranks that own its rows or its columns, or
// else on all. Any choice would be right, as a value can be moved, and these move the least.
#pragma once

#include "mpi/planner/pattern_shares.hpp"

namespace dsl::detail {

/// The extents along which a node is computed line by line, from the same lines of its operands.
struct KeptLines {
  bool rows = false, cols = false;
};

KeptLines lines_kept_by(const Graph& graph, const Node& node);

/// Whether it is the `values` or the `with_values` that makes a diagonal, or takes one.
bool is_on_diagonal(const Graph& graph, const Node& node);

class Ownership {
 public:
  Ownership(GlobalProgram& global, PatternShares& patterns)
      : global_(global), graph_(global.graph()), patterns_(patterns) {}

  /// Nodes may be added to the graph at any time.
  Distribution home_of(NodeId id) {
    const Distribution lines = lines_of(id);
    return lines.rows != nullptr ? Distribution{lines.rows} : lines;
  }
  /// The extents that its operands distribute: both, in a dense `Q * K.t()`.
  Distribution lines_of(NodeId id);

  /// The transpose of a node. A sparse one that is held by its columns so becomes one that is held
  /// by its rows, with no entry moved.
  NodeId turned(NodeId id);
  /// The same, but computed from the transposes of its operands wherever it is held.
  NodeId computed_turned(NodeId id);

  /// A `sample`, with the mask taken one operation further down, if it can be.
  std::optional<NodeId> sampled_beneath(const Node& sample);

  /// Whether each element of a product is a sum of terms from several ranks.
  bool sums_across_ranks(const Node& product);

 private:
  Distribution inferred(const Node& node);
  Distribution of_product(const Node& product);
  Distribution of_reduction(const Node& node, Axis axis);
  Distribution of_kept_lines(const Node& node);
  std::optional<NodeId> turned_beneath(const Node& node);

  GlobalProgram& global_;
  Graph& graph_;
  PatternShares& patterns_;
  std::vector<Distribution> homes_;
  /// It is made from entries at a distributed pattern, and so can be computed only where they are.
  std::vector<bool> has_held_entries_;
  std::map<NodeId, NodeId> turned_;
};

inline std::optional<Axis> reduced_axis(const Node& node) {
  if (node.op() == Op::norm) return node.get<Axis>();
  if (node.op() == Op::reduce) return node.get<Reduction>().axis;
  return {};
}

}  // namespace dsl::detail
