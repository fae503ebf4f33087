#include "graph/box.hpp"

#include <algorithm>
#include <tuple>

#include "graph/build.hpp"

namespace dsl::detail {

double Box::volume() const { return element_bound(shape); }

bool Box::contains(const Box& other) const {
  return std::ranges::all_of(all_extents, [&](auto extent) {
    return first.*extent <= other.first.*extent && other.end(extent) <= end(extent);
  });
}

bool Box::overlaps(const Box& other) const {
  return std::ranges::all_of(all_extents, [&](auto extent) {
    return std::max(first.*extent, other.first.*extent) < std::min(end(extent), other.end(extent));
  });
}

Box Box::around(const Box& other) const {
  Box both;
  for (const auto extent : all_extents) {
    both.first.*extent = std::min(first.*extent, other.first.*extent);
    both.shape.*extent = std::max(end(extent), other.end(extent)) - both.first.*extent;
  }
  return both;
}

Box Box::within(const Box& outer) const {
  Box inner = *this;
  for (const auto extent : all_extents) inner.first.*extent -= outer.first.*extent;
  return inner;
}

Box Box::in_broadcast(const Extents& operand) const {
  Box covered = *this;
  for (const auto extent : all_extents) {
    if (operand.*extent != 1) continue;
    covered.first.*extent = 0;
    covered.shape.*extent = 1;
  }
  return covered;
}

bool Box::operator<(const Box& other) const {
  const auto key = [](const Box& box) {
    return std::tie(box.first.batch, box.first.rows, box.first.cols, box.shape.batch,
                    box.shape.rows, box.shape.cols);
  };
  return key(*this) < key(other);
}

std::optional<Box> part_taken(const Graph& graph, const Node& node) {
  if (node.op() == Op::slice || node.op() == Op::block)
    return Box{node.get<attr::Corner>().first, node.shape};
  if (node.op() != Op::realign) return {};
  const attr::Realignment& shift = node.get<attr::Realignment>();
  const Extents& whole = graph.operand(node).shape;
  if (shift.transposed || (node.shape.rows >= whole.rows && node.shape.cols >= whole.cols))
    return {};
  return Box{{0, shift.row, shift.col}, node.shape};
}

NodeId cut(Graph& graph, NodeId a, const Box& box) {
  const Node& node = graph[a];
  const auto [k, i, j] = box.first;
  if (box.shape.batch != node.shape.batch) {
    a = view_of(graph, {Op::slice, attr::Corner{{k, 0, 0}}}, a,
                {1, node.shape.rows, node.shape.cols}, node.pattern);
  }
  const Extents& shape = box.shape;
  if (shape == graph[a].shape) return a;
  if (!node.sparse()) return view_of(graph, {Op::block, attr::Corner{{0, i, j}}}, a, shape);
  return shifted(graph, a, i, j, shape.rows, shape.cols);
}

NodeId cut_broadcast(Graph& graph, NodeId a, const Box& box) {
  return cut(graph, a, box.in_broadcast(graph[a].shape));
}

NodeId pasted(Graph& graph, Function function, NodeId base, NodeId part, const Extents& first) {
  const Node& node = graph[base];
  Operation paste{Op::paste, attr::Corner{first}};
  paste.function = function;
  return graph.add({paste, node.dtype, node.shape, node.pattern, {base, part}});
}

std::vector<Box> stacked_boxes(const Graph& graph, const Node& stack) {
  const auto along = stack.get<attr::Stacking>().side_by_side ? &Extents::cols : &Extents::rows;
  std::vector<Box> boxes;
  Box box;
  for (const NodeId id : stack.operands) {
    box.shape = {stack.shape.batch, graph[id].shape.rows, graph[id].shape.cols};
    boxes.push_back(box);
    box.first.*along = box.end(along);
  }
  return boxes;
}

Box pasted_box(const Graph& graph, const Node& paste) {
  return {paste.get<attr::Corner>().first, graph.operand(paste, 1).shape};
}

}  // namespace dsl::detail
