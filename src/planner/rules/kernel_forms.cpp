// The last rewrites: each product takes the form of the kernel that computes it, and operands
// get the layouts that those kernels want.
#include "graph/build.hpp"
#include "graph/ops/definition.hpp"
#include "graph/sizes/layouts.hpp"
#include "planner/cost.hpp"
#include "planner/rules/rules.hpp"
#include "planner/rules/sparse_products.hpp"

namespace dsl::detail {
namespace {

/// Below this size an operand stays in the cache, where strides cost little.
constexpr double packing_pays_from_bytes = 256 * 1024;

/// The layout that a node will be read through: a computed base is row-major.
Strides expected_layout(const Rewriter& rewriter, NodeId id) {
  const Graph& graph = rewriter.graph;
  std::vector<const Node*> views;
  const Node* base = &graph[id];
  for (; base->view(); base = &graph.operand(*base)) views.push_back(base);

  Strides layout = row_major(base->shape);
  if (base->op() == Op::input) layout = rewriter.input_layouts[base->get<attr::Slot>().index];
  if (base->op() == Op::constant) layout = {};
  if (base->sparse()) layout = {0, 0, 1, 1};
  for (auto view = views.rbegin(); view != views.rend(); ++view) {
    layout = view_strides((*view)->operation, (*view)->shape, layout);
  }
  return layout;
}

const Node& base_of(const Graph& graph, NodeId id) {
  while (graph[id].view()) id = graph[id].operands[0];
  return graph[id];
}

NodeId packed(Graph& graph, NodeId id) { return elementwise(graph, Function::copy, {id}); }

Rewritten dense_product_form(Rewriter& rewriter, const Node& node) {
  NodeList operands = node.operands;
  for (NodeId& id : operands) {
    const bool large = matrix_size(rewriter.graph, id).entries >= 1024;
    if (large && !suits_blas(rewriter.graph[id].shape, expected_layout(rewriter, id))) {
      id = packed(rewriter.graph, id);
    }
  }
  return rebuilt(rewriter.graph, node, operands);
}

Rewritten product_form(Rewriter& rewriter, const Node& node) {
  Graph& graph = rewriter.graph;
  const NodeId a = node.operands[0], b = node.operands[1];
  const auto as = [&](Op op, const Node& like, const NodeList& operands) {
    return graph.add({{op}, like.dtype, like.shape, like.pattern, operands});
  };
  const Op sparse_by_dense = node.sparse() ? Op::sampled_spmm : Op::spmm;
  if (graph[a].sparse())
    return graph[b].sparse() ? sparse_product_form(graph, node) : as(sparse_by_dense, node, {a, b});
  if (graph[b].sparse()) {
    Node flipped_result = node;
    std::swap(flipped_result.shape.rows, flipped_result.shape.cols);
    if (node.sparse()) flipped_result.pattern = graph.patterns.transpose(node.pattern);
    flipped_result.operation = {sparse_by_dense, attr::Transposed{true}};
    return transposed(graph,
                      rebuilt(graph, flipped_result, {flipped(graph, b), flipped(graph, a)}));
  }
  if (node.sparse()) return as(Op::sddmm, node, {a, flipped(graph, b)});
  return dense_product_form(rewriter, node);
}

Rewritten kernel_form(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph;
  const Node& node = graph[id];
  if (node.op() == Op::product) return product_form(rewriter, node);
  if (node.is(reductions::col_sum) && graph.operand(node).sparse()) {
    return transposed(graph, reduced(graph, reductions::row_sum, flipped(graph, node.operands[0])));
  }
  const Operation transposing{Op::realign, attr::Realignment{true}};
  if (node.op() == Op::transpose && node.sparse()) {
    return graph.add({transposing, node.dtype, node.shape, node.pattern, node.operands});
  }
  if (node.operation == Operation{Op::realign}) {
    // A transposition loses no entry, so one index map can do both.
    const Node& operand = graph.operand(node);
    if (operand.operation == transposing &&
        operand.pattern == graph.patterns.transpose(graph.operand(operand).pattern)) {
      return graph.add({transposing, node.dtype, node.shape, node.pattern, operand.operands});
    }
  }
  return {};
}

Rewritten pack_gathered(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph;
  const Node& node = graph[id];
  if (node.op() != Op::sddmm && node.op() != Op::spmm) return {};
  const NodeId gathered = node.operands[1];
  // Dense times sparse promises to read the user's tensors where they are.
  const bool was_flipped = node.op() == Op::spmm && node.get<attr::Transposed>().is_set;
  if (was_flipped && is_leaf(base_of(graph, gathered).op())) return {};
  const MatrixSize rows = matrix_size(graph, gathered);
  const double gathers = matrix_size(graph, node.op() == Op::sddmm ? id : node.operands[0]).entries;
  const double bytes = rows.entries * static_cast<double>(size_of(node.dtype));
  if (rows.cols == 1 || bytes < packing_pays_from_bytes || gathers < rows.rows) return {};

  // A cheap map is applied as its operand is gathered, so that operand's layout is what counts.
  NodeId source = gathered;
  while (graph[source].op() == Op::map && !graph[source].is(Function::copy)) {
    const NodeList& operands = graph[source].operands;
    source = graph[operands.front()].scalar() ? operands.back() : operands.front();
  }
  if (source != gathered && !graph[source].view() && !is_leaf(graph[source].op())) return {};
  const Extent stride = expected_layout(rewriter, source).col;
  if (stride == 0 || stride == 1) return {};
  return rebuilt(graph, node, {node.operands[0], packed(graph, gathered)});
}

}  // namespace

const Rule rules::choose_kernel_form{{}, {}, exact, kernel_form};

const Rule rules::pack_gathered_operand{
    "pack-gathered-operand", "rows that are gathered many times are made contiguous first", exact,
    pack_gathered};

}  // namespace dsl::detail
