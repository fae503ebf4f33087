// The core form of a norm, which holds at any scale.
#pragma once

#include "graph/build.hpp"

namespace dsl::detail {

/// The norm `node`, where `sum_of(squares)` adds up a map of its operand. The three sums share one
/// pass once they are fused.
template <class SumOf>
NodeId norm_by_sums(Graph& graph, const Node& node, const SumOf& sum_of) {
  NodeList sums;
  for (const Function square : {Function::square, Function::large_square, Function::small_square})
    sums.push_back(sum_of(elementwise(graph, square, node.operands)));
  return elementwise(graph, Function::norm_root, sums);
}

}  // namespace dsl::detail
