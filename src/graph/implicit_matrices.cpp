#include "graph/implicit_matrices.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

namespace dsl::detail {
namespace {

enum class Makeup : std::uint8_t {
  filled,    ///< any function of sparse matrices and numbers
  low_rank,  ///< sums and products of those, of rows and columns, and of thin factors
  formed,
};

bool is_rational(const Node& map) {
  return std::ranges::any_of(
      std::array{Function::copy, Function::add, Function::subtract, Function::negate,
                 Function::multiply, Function::divide, Function::square},
      [&](Function function) { return map.is(function); });
}

Makeup makeup_of_map(const Graph& graph, const Node& map, std::span<const Makeup> known) {
  Makeup makeup = Makeup::filled;
  for (const NodeId id : map.operands) {
    const Extents& shape = graph[id].shape;
    if (shape.rows == 1 && shape.cols == 1) continue;
    makeup = std::max(makeup, shape.rows == 1 || shape.cols == 1 ? Makeup::low_rank : known[id]);
  }
  return makeup == Makeup::filled || is_rational(map) ? makeup : Makeup::formed;
}

Makeup makeup_of_product(const Graph& graph, const Node& product, std::span<const Makeup> known) {
  double formed = 0;
  for (const NodeId id : product.operands) {
    if (!graph[id].sparse() && known[id] == Makeup::formed)
      formed += element_bound(graph[id].shape);
  }
  return 2 * formed < element_bound(product.shape) ? Makeup::low_rank : Makeup::formed;
}

Makeup makeup_of(const Graph& graph, const Node& node, std::span<const Makeup> known) {
  if (node.sparse() || node.shape.rows == 1 || node.shape.cols == 1) return Makeup::formed;
  switch (node.op()) {
    case Op::dense: return Makeup::filled;
    case Op::transpose:
    case Op::block:
    case Op::slice:
    case Op::cast: return known[node.operands[0]];
    case Op::map: return makeup_of_map(graph, node, known);
    case Op::product: return makeup_of_product(graph, node, known);
    default: return Makeup::formed;
  }
}

}  // namespace

std::vector<bool> implicit_matrices(const Graph& graph, std::span<const NodeId> nodes) {
  std::vector<Makeup> makeups(graph.size(), Makeup::formed);
  std::vector<bool> implicit(graph.size());
  for (const NodeId id : nodes) {
    makeups[id] = makeup_of(graph, graph[id], makeups);
    implicit[id] = makeups[id] != Makeup::formed;
  }
  return implicit;
}

}  // namespace dsl::detail
