#include "graph/verify.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/errors.hpp"
#include "graph/op_table.hpp"
#include "graph/shapes.hpp"

namespace dsl::detail {
namespace {

bool broadcasts_to(const Shape& from, const Shape& to) { return broadcast(from, to) == to; }

bool product_is_well_formed(const Node& node, const Node& a, const Node& b) {
  const Shape right = node.op() == Op::sddmm || node.op() == Op::masked_spgemm
                          ? Shape{b.shape.batch, b.shape.cols, b.shape.rows}
                          : b.shape;
  const Shape full{node.shape.batch, a.shape.rows, right.cols};
  if (a.shape.cols != right.rows || node.shape != full) return false;
  if (broadcast(a.shape.batch, full.batch) != full.batch) return false;
  if (broadcast(b.shape.batch, full.batch) != full.batch) return false;
  switch (node.op()) {
    case Op::sddmm: return !a.sparse() && !b.sparse() && node.sparse();
    case Op::spmm: return a.sparse() && !b.sparse() && !node.sparse();
    case Op::sampled_spmm: return a.sparse() && !b.sparse() && node.sparse();
    case Op::spgemm:
    case Op::masked_spgemm: return a.sparse() && b.sparse() && node.sparse();
    default: return node.sparse() || !a.sparse() || !b.sparse();
  }
}

bool operands_fit(const Graph& graph, const Node& node) {
  if (is_leaf(node.op()) || is_generator(node.op())) return true;
  const Node& a = graph.operand(node);
  switch (node.op()) {
    case Op::map:
      return std::ranges::all_of(node.operands, [&](NodeId id) {
        return broadcasts_to(graph[id].shape, node.shape) &&
               (graph[id].pattern == node.pattern || graph[id].scalar());
      });
    case Op::sample: return node.sparse() && !a.sparse() && broadcasts_to(a.shape, node.shape);
    case Op::realign: return node.sparse() && a.sparse();
    case Op::dense: return !node.sparse() && a.sparse() && a.shape == node.shape;
    case Op::transpose:
      return a.sparse() == node.sparse() &&
             a.shape == Shape{node.shape.batch, node.shape.cols, node.shape.rows};
    case Op::cast:
    case Op::as_written:
    case Op::softmax:
    case Op::log_softmax: return a.pattern == node.pattern && a.shape == node.shape;
    case Op::product:
    case Op::sddmm:
    case Op::spmm:
    case Op::sampled_spmm:
    case Op::spgemm:
    case Op::masked_spgemm: return product_is_well_formed(node, a, graph.operand(node, 1));
    case Op::masked_spgemm_sum: {
      Node summed = graph.operand(node, 2);
      summed.operation.op = Op::masked_spgemm;
      return node.scalar() && product_is_well_formed(summed, a, graph.operand(node, 1));
    }
    case Op::product_residual:
      return node.dtype == DType::f64 && a.shape.cols == graph.operand(node, 1).shape.rows &&
             graph.operand(node, 2).shape == node.shape &&
             graph.operand(node, 2).pattern == node.pattern;
    default: return true;
  }
}

bool is_well_formed(const Graph& graph, const Node& node) {
  if (node.sparse()) {
    const PatternFormula& pattern = graph.patterns[node.pattern];
    if (pattern.rows != node.shape.rows || pattern.cols != node.shape.cols) return false;
  }
  const bool one_dtype = std::ranges::all_of(
      node.operands, [&](NodeId operand) { return graph[operand].dtype == node.dtype; });
  return (one_dtype || node.op() == Op::cast) && operands_fit(graph, node);
}

}  // namespace

void verify(const Graph& graph, std::span<const NodeId> before, std::span<const NodeId> after,
            std::string_view pass) {
  const auto fail = [&](std::string_view fault, const Node& node) {
    throw Error(fmt::format("internal error: the pass '{}' {} {} of {}", pass, fault,
                            name_of(node.operation), shape_text(node.shape)));
  };
  for (std::size_t output = 0; output < before.size(); ++output) {
    const Node &was = graph[before[output]], &is = graph[after[output]];
    if (was.dtype != is.dtype || was.shape != is.shape || was.pattern != is.pattern) {
      fail("changed the type of a", was);
    }
  }
  for (const NodeId id : graph.reachable(after)) {
    if (!is_well_formed(graph, graph[id])) fail("made a malformed", graph[id]);
  }
}

}  // namespace dsl::detail
