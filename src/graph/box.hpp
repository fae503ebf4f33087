// Rectangular parts of a batch of matrices.
#pragma once

#include <array>
#include <optional>

#include "graph/graph.hpp"

namespace dsl::detail {

inline constexpr std::array all_extents = {&Extents::batch, &Extents::rows, &Extents::cols};

struct Box {
  Extents first = {0, 0, 0};  ///< the position of its first element
  Extents shape;

  static Box all_of(const Extents& shape) { return {.shape = shape}; }

  Extent end(Extent Extents::* extent) const { return first.*extent + shape.*extent; }
  double volume() const;
  bool contains(const Box& other) const;
  bool overlaps(const Box& other) const;

  /// The smallest box around both.
  Box around(const Box& other) const;
  /// The same elements, counted from the first of `outer`.
  Box within(const Box& outer) const;
  /// What it covers of an operand that is broadcast along its extents of 1.
  Box in_broadcast(const Extents& operand) const;

  bool operator==(const Box&) const = default;
  /// By first member, row and column, and then by shape.
  bool operator<(const Box& other) const;
};

/// What a node takes of its operand, if it is a block, dense or sparse, or a member of a batch.
std::optional<Box> part_taken(const Graph& graph, const Node& node);

/// That part of `a`. A box has one member of the batch, or all.
NodeId cut(Graph& graph, NodeId a, const Box& box);

/// The same, of something that is broadcast along its extents of 1.
NodeId cut_broadcast(Graph& graph, NodeId a, const Box& box);

/// `function` of `base` and `part` where the part lies, from `first` on, and `base` elsewhere. A
/// sparse part has the rows and columns of the base, and some of its positions.
NodeId pasted(Graph& graph, Function function, NodeId base, NodeId part,
              const Extents& first = {0, 0, 0});

/// Where a `stack` puts each of its parts.
std::vector<Box> stacked_boxes(const Graph& graph, const Node& stack);

/// Where a `paste` puts its part.
Box pasted_box(const Graph& graph, const Node& paste);

}  // namespace dsl::detail
