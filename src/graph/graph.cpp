#include "graph/graph.hpp"

#include <boost/container_hash/hash.hpp>

#include "graph/op_table.hpp"

namespace dsl::detail {

bool Node::view() const {
  switch (op()) {
    case Op::transpose:
    case Op::block: return !sparse();
    case Op::slice:
    case Op::diagonal:
    case Op::values:
    case Op::with_values:
    case Op::unflatten:
    case Op::split_cols: return true;
    default: return false;
  }
}

bool Node::has_order() const {
  return op() == Op::product || is_total(op()) || is_norm(op()) || op() == Op::row_sum ||
         op() == Op::col_sum || op() == Op::row_max;
}

std::size_t Graph::Hash::operator()(const Node& node) const {
  std::size_t hash = boost::hash_range(node.operands.begin(), node.operands.end());
  for (const Index argument : node.operation.arguments) boost::hash_combine(hash, argument);
  for (const Index extent : {node.shape.batch, node.shape.rows, node.shape.cols}) {
    boost::hash_combine(hash, extent);
  }
  boost::hash_combine(hash, node.operation.op);
  boost::hash_combine(hash, node.operation.function);
  boost::hash_combine(hash, node.pattern);
  return hash;
}

NodeId Graph::add(const Node& node) {
  const auto [found, is_new] = ids_.try_emplace(node, size());
  if (is_new) nodes_.push_back(node);
  return found->second;
}

NodeId Graph::add_written(const Operation& operation, const Type& type, const NodeList& operands) {
  const PatternId pattern =
      is_sparse(type.kind) ? written_pattern(operation, type.shape, operands) : no_pattern;
  return add({operation, type.dtype, type.shape, pattern, operands});
}

std::vector<NodeId> Graph::reachable(std::span<const NodeId> roots) const {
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

std::vector<int> Graph::reader_counts(std::span<const NodeId> roots) const {
  std::vector<int> readers(nodes_.size());
  for (const NodeId root : roots) ++readers[root];
  for (const NodeId id : reachable(roots)) {
    for (const NodeId operand : nodes_[id].operands) ++readers[operand];
  }
  return readers;
}

PatternId Graph::elementwise_pattern(Function function, const NodeList& operands) {
  const PatternId a = nodes_[operands.front()].pattern, b = nodes_[operands.back()].pattern;
  const bool both = a != no_pattern && b != no_pattern;
  switch (sparsity_of(function)) {
    case Sparsity::first: return a;
    case Sparsity::any: return both ? patterns.intersect(a, b) : std::max(a, b);
    case Sparsity::all: return both ? patterns.unite(a, b) : no_pattern;
    default: return no_pattern;
  }
}

PatternId Graph::written_pattern(const Operation& operation, const Shape& shape,
                                 const NodeList& operands) {
  const PatternId a = nodes_[operands.front()].pattern, b = nodes_[operands.back()].pattern;
  const auto& arguments = operation.arguments;
  switch (operation.op) {
    case Op::map: return elementwise_pattern(operation.function, operands);
    case Op::product: return patterns.product(a, b);
    case Op::transpose: return patterns.transpose(a);
    case Op::tril: return patterns.triangle(PatternOp::tril, a, arguments[0]);
    case Op::triu: return patterns.triangle(PatternOp::triu, a, arguments[0]);
    case Op::mask: return a == no_pattern ? b : patterns.intersect(a, b);
    case Op::mask_out: return patterns.subtract(a, b);
    case Op::diag: return patterns.identity(shape.rows, shape.cols);
    case Op::with_values:
    case Op::gradient: return b;
    case Op::block: return patterns.block(a, arguments[0], arguments[1], shape.rows, shape.cols);
    default: return a;
  }
}

}  // namespace dsl::detail
