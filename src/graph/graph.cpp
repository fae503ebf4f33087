#include "graph/graph.hpp"

#include <boost/container_hash/hash.hpp>

#include "graph/ops/definition.hpp"

namespace dsl::detail {
namespace {

/// Calls `visit` on each number in the attributes that may be a symbol.
template <class Variant, class Visit>
void for_each_extent(Variant& attributes, const Visit& visit) {
  const auto each = [&](auto&... extents) { (visit(extents), ...); };
  if (auto* count = std::get_if<attr::Count>(&attributes))
    each(count->of.batch, count->of.rows, count->of.cols);
  if (auto* corner = std::get_if<attr::Corner>(&attributes))
    each(corner->first.batch, corner->first.rows, corner->first.cols);
  if (auto* shift = std::get_if<attr::Realignment>(&attributes)) each(shift->row, shift->col);
  if (auto* at = std::get_if<Strides>(&attributes)) each(at->offset, at->batch, at->row, at->col);
}

}  // namespace

bool Node::view() const {
  const Nature nature = definition_of(op()).nature;
  return nature == Nature::view || (nature == Nature::view_if_dense && !sparse());
}

bool Node::has_order() const { return definition_of(op()).has_order && !reduces(Axis::batch); }

std::size_t Node::hash() const {
  std::size_t hash = boost::hash_range(operands.begin(), operands.end());
  const auto add = [&](auto number) { boost::hash_combine(hash, number); };
  for (const Extent& extent : {shape.batch, shape.rows, shape.cols}) add(extent.hash());
  for_each_extent(operation.attributes, [&](const Extent& extent) { add(extent.hash()); });
  if (const auto* slot = std::get_if<attr::Slot>(&operation.attributes)) add(slot->index);
  if (op() == Op::constant) add(get<attr::Constant>().bits);
  add(operation.op);
  add(operation.function);
  add(pattern);
  return hash;
}

void Node::substitute(const SymbolValues& values) {
  values.substitute(shape);
  for_each_extent(operation.attributes, [&](Extent& extent) { values.substitute(extent); });
}

}  // namespace dsl::detail
