// The last rewrites: each product takes the form of the kernel that computes it, and operands
// get the layouts that those kernels want.
#include "graph/build.hpp"
#include "graph/ops/definition.hpp"
#include "graph/sizes/layouts.hpp"
#include "graph/sizes/shapes.hpp"
#include "ir/sweep.hpp"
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
  if (base->op() == Op::input)
    layout = rewriter.program.input_layouts[base->get<attr::Slot>().index];
  if (base->op() == Op::constant) layout = {};
  if (base->sparse()) layout = {0, 0, 1, 1};
  for (auto view = views.rbegin(); view != views.rend(); ++view) {
    layout = view_strides((*view)->operation, (*view)->shape, layout);
  }
  return layout;
}

/// The stride between the features of a gathered operand. A cheap map is applied as its operand is
/// gathered, so that operand's layout is what counts.
Extent gathered_stride(const Rewriter& rewriter, NodeId gathered) {
  const Graph& graph = rewriter.graph;
  NodeId source = gathered;
  while (graph[source].op() == Op::map && !graph[source].is(Function::copy)) {
    const NodeList& operands = graph[source].operands;
    source = graph[operands.front()].scalar() ? operands.back() : operands.front();
  }
  if (source != gathered && !graph[source].view() && !is_leaf(graph[source].op())) return 1;
  return expected_layout(rewriter, source).col;
}

bool generates_for_cpu(const Rewriter& rewriter) {
  return !rewriter.program.machine.gpu() && rewriter.asked != Lowering::library;
}

/// Whether `a * b` is best done a block of features at a time, which fuses with less.
bool blocks_pay(const Rewriter& rewriter, NodeId a, NodeId b, bool is_flipped) {
  constexpr double most_cached_rows = 4096, least_reuse = 32, least_features = 256;
  const Graph& graph = rewriter.graph;
  const MatrixSize gathered = matrix_size(graph, b);
  if (!generates_for_cpu(rewriter) || gathered.cols == 1) return false;
  if (gathered.cols > max_features) return true;
  if (is_flipped && gathered_stride(rewriter, b) != 1) return true;
  return (is_flipped || graph[a].op() == Op::input) && gathered.cols >= least_features &&
         gathered.rows <= most_cached_rows &&
         matrix_size(graph, a).entries >= least_reuse * gathered.rows;
}

NodeId sparse_by_dense_form(Rewriter& rewriter, Node node, NodeId a, NodeId b, bool is_flipped) {
  node.operation = {Op::sampled_spmm};
  if (!node.sparse())
    node.operation = {Op::spmm,
                      attr::Gathering{is_flipped, blocks_pay(rewriter, a, b, is_flipped)}};
  return rebuilt(rewriter.graph, node, {a, b});
}

/// Whether a kernel can hold a matrix of these extents, and `rows` repay putting it there.
bool is_tall_and_thin(Extent rows, Extent inner, Extent cols, DType dtype) {
  constexpr Index widest = 128, most_bytes = 32 << 10;
  if (rows <= widest || inner > widest || cols > widest || inner == 1 || cols == 1) return false;
  return feature_capacity(inner) * feature_capacity(cols) * size_of(dtype) <= most_bytes;
}

/// Generated kernels fuse such products with the work before and after them.
Rewritten thin_product_form(Rewriter& rewriter, const Node& node) {
  Graph& graph = rewriter.graph;
  const NodeId a = node.operands[0], b = node.operands[1];
  const auto& [batch, rows, cols] = node.shape;
  const Extent inner = graph[a].shape.cols;
  if (!generates_for_cpu(rewriter) ||
      batch != broadcast(graph[a].shape.batch, graph[b].shape.batch))
    return {};
  if (is_tall_and_thin(rows, inner, cols, node.dtype))
    return graph.add({{Op::tall_product}, node.dtype, node.shape, no_pattern, {a, b}});
  if (is_tall_and_thin(inner, rows, cols, node.dtype))
    return graph.add({{Op::gram}, node.dtype, node.shape, no_pattern, {flipped(graph, a), b}});
  return {};
}

NodeId packed(Graph& graph, NodeId id) { return elementwise(graph, Function::copy, {id}); }

Rewritten dense_product_form(Rewriter& rewriter, const Node& node) {
  if (const Rewritten thin = thin_product_form(rewriter, node)) return thin;
  NodeList operands = node.operands;
  for (NodeId& id : operands) {
    const bool large = matrix_size(rewriter.graph, id).entries >= 1024;
    if (large && !suits_blas(rewriter.graph[id].shape, expected_layout(rewriter, id))) {
      id = packed(rewriter.graph, id);
    }
  }
  return rebuilt(rewriter.graph, node, operands);
}

/// The product whose transpose the node is.
Node transposed_product(Graph& graph, Node node) {
  std::swap(node.shape.rows, node.shape.cols);
  if (node.sparse()) node.pattern = graph.patterns.transpose(node.pattern);
  node.operands = {flipped(graph, node.operands[1]), flipped(graph, node.operands[0])};
  return node;
}

Rewritten product_form(Rewriter& rewriter, const Node& node) {
  Graph& graph = rewriter.graph;
  const NodeId a = node.operands[0], b = node.operands[1];
  if (graph[a].sparse()) {
    return graph[b].sparse() ? sparse_product_form(graph, node)
                             : sparse_by_dense_form(rewriter, node, a, b, false);
  }
  if (graph[b].sparse()) {
    const Node flip = transposed_product(graph, node);
    return transposed(
        graph, sparse_by_dense_form(rewriter, flip, flip.operands[0], flip.operands[1], true));
  }
  if (node.sparse())
    return graph.add({{Op::sddmm}, node.dtype, node.shape, node.pattern, {a, flipped(graph, b)}});
  return dense_product_form(rewriter, node);
}

/// Whether it is `s.t() * f` for a sparse column `f`, which then names the rows of `s` to read.
bool pushes_sparse_column(Graph& graph, const Node& node) {
  if ((node.op() != Op::product && node.op() != Op::semiring_product) || node.shape.cols != 1 ||
      node.shape.rows == 1 || !graph.operand(node, 0).sparse() || !graph.operand(node, 1).sparse())
    return false;
  return graph[flipped(graph, node.operands[0])].op() != Op::transpose;
}

Rewritten kernel_form(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph;
  const Node& node = graph[id];
  const bool has_only_sparse_right_factor = node.op() == Op::semiring_product &&
                                            !graph.operand(node, 0).sparse() &&
                                            graph.operand(node, 1).sparse();
  if (has_only_sparse_right_factor || pushes_sparse_column(graph, node))
    return transposed(graph, graph.add(transposed_product(graph, node)));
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
  if (node.op() == Op::spmm && node.get<attr::Gathering>().in_blocks) return {};
  const MatrixSize rows = matrix_size(graph, gathered);
  const double gathers = matrix_size(graph, node.op() == Op::sddmm ? id : node.operands[0]).entries;
  const double bytes = rows.entries * static_cast<double>(size_of(node.dtype));
  if (rows.cols == 1 || bytes < packing_pays_from_bytes || gathers < rows.rows) return {};
  const Extent stride = gathered_stride(rewriter, gathered);
  if (stride == 0 || stride == 1) return {};
  return rebuilt(graph, node, {node.operands[0], packed(graph, gathered)});
}

}  // namespace

const Rule rules::choose_kernel_form{{}, {}, exact, kernel_form};

const Rule rules::pack_gathered_operand{
    "pack-gathered-operand", "rows that are gathered many times are made contiguous first", exact,
    pack_gathered};

}  // namespace dsl::detail
