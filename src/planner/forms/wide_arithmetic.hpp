// Arithmetic with more digits than the user's type, for terms that may cancel.
#pragma once

#include <array>
#include <vector>

#include "graph/graph.hpp"

namespace dsl::detail {

/// A matrix as the unevaluated sum of one to three `double` nodes, its words. They have one shape
/// and pattern, and each holds what the one before it rounded away.
using Wide = NodeList;

/// The words that keep all the digits of `dtype` when terms cancel completely this many times
/// over: once in a sum, and twice in the square of one.
int words_for(DType dtype, int cancellations);

/// Adds core nodes that compute in `double`, with compensated sums and products if it has more than
/// one word. Operands broadcast, and patterns combine, as they do in elementwise functions.
class WideArithmetic {
 public:
  WideArithmetic(Graph& target, int words) : graph(target), words_(words) {}

  Wide of(NodeId a) const;
  Wide ones(Extent rows) const;
  bool is_ones(const Wide& a) const;
  NodeId rounded(const Wide& a, DType dtype) const;
  const Node& node(const Wide& a) const { return graph[a.front()]; }

  Wide add(const Wide& a, const Wide& b) const;
  Wide subtract(const Wide& a, const Wide& b) const { return add(a, negated(b)); }
  Wide negated(const Wide& a) const;
  Wide multiply(const Wide& a, const Wide& b) const;
  Wide divide(const Wide& a, NodeId divisor) const;

  /// The matrix product, sparse if both operands are. That of dense ones may be at a `mask` only.
  Wide product(const Wide& a, const Wide& b, PatternId mask = no_pattern) const;
  Wide row_sums(const Wide& a) const { return product(a, ones(node(a).shape.cols)); }
  Wide col_sums(const Wide& a) const { return transposed(row_sums(transposed(a))); }

  /// Matrix `k` of a batch, or the one matrix that stands for all.
  Wide member(const Wide& a, Index k) const;
  Wide batch_sum(const Wide& a, Index count) const;

  Wide transposed(const Wide& a) const;
  Wide densified(const Wide& a) const;
  /// `a`, repeated along the extents of 1 that `shape` has more of.
  Wide spread(const Wide& a, const Extents& shape) const;

  // These two take dense operands.
  Wide column(const Wide& a, Index col) const;
  Wide side_by_side(const std::vector<Wide>& parts) const;

  /// `change(word)` of each word. It must be exact, and linear.
  template <class Change>
  static Wide each_word(Wide a, const Change& change) {
    for (NodeId& word : a) word = change(word);
    return a;
  }

  Graph& graph;

 private:
  /// Terms by size: those at place k are about as large as word k.
  using Addends = std::array<std::vector<NodeId>, 3>;

  NodeId map(Function function, const NodeList& operands) const;
  NodeId add_up(Addends& addends, int place) const;
  Wide total(Addends addends) const;
  Wide normalized(Wide words) const;
  NodeId plain_product(NodeId a, NodeId b, PatternId mask) const;

  int words_;
};

}  // namespace dsl::detail
