#include "planner/fusion/kernel_needs.hpp"

#include "graph/ops/definition.hpp"
#include "ir/batch_kernel.hpp"
#include "planner/lowering/kernel_forms.hpp"

namespace dsl::detail {
namespace {

// Bounds on one kernel, which keep compile time and stack use small.
constexpr int max_kernel_weight = 96;
constexpr int weight_of_staged_node = 8;

constexpr int max_small_matrices = 24;

// Products of more terms, or of few matrices, are better left to BLAS.
constexpr Index max_small_product_terms = Index{16} * 16 * 16;
constexpr Index min_small_product_batch = 16;

}  // namespace

bool fits_within(const Extents& shape, Index extent) {
  return shape.rows <= extent && shape.cols <= extent;
}

bool is_small_operation(const Graph& graph, const Node& node, Fusing fusing) {
  if (factorization_for(node.operation)) {
    return graph.operand(node).shape.cols <= max_small_extent &&
           node.shape.cols <= max_small_extent;
  }
  if (node.op() != Op::product || node.shape.batch == 1) return false;
  const Extent inner = graph.operand(node).shape.cols;
  if (!fits_within(node.shape, max_small_extent) || inner > max_small_extent) return false;
  return fusing == Fusing::always ||
         (node.shape.batch >= min_small_product_batch &&
          node.shape.rows * node.shape.cols * inner <= max_small_product_terms);
}

bool is_scalar_arithmetic(const Node& node) {
  return node.scalar() && (node.op() == Op::map || node.op() == Op::cast);
}

std::optional<Needs> needs_of(const Graph& graph, const Node& node, Fusing fusing) {
  if (is_small_operation(graph, node, fusing)) {
    return Needs{.dtype = node.dtype,
                 .has_rows = true,
                 .domain = {.batch = node.shape.batch},
                 .weight = weight_of_staged_node,
                 .small = true,
                 .may_be_small = true};
  }
  const Node* swept = &node;
  Needs needs{.dtype = node.dtype, .has_rows = !is_scalar_arithmetic(node), .domain = {}};
  switch (node.op()) {
    case Op::map:
    case Op::cast:
    case Op::sample:
    case Op::realign:
    case Op::noise:
    case Op::band: break;
    case Op::sddmm:
    case Op::spmm:
      if (graph.operand(node, 1).shape.cols > max_features) return {};
      needs.weight = weight_of_staged_node;
      if (node.op() == Op::spmm) swept = &graph.operand(node);
      break;
    case Op::reduce:
      needs.sums_columns = node.reduces(Axis::column);
      if (node.reduces(Axis::batch) || (needs.sums_columns && node.shape.cols > max_features))
        return {};
      [[fallthrough]];
    case Op::flatten:
    case Op::concat_cols: swept = &graph.operand(node); break;
    default:
      if (definition_of(node.op()).row_program == nullptr) return {};
      needs.weight = weight_of_staged_node;
  }
  Domain& domain = needs.domain;
  domain.batch = node.op() == Op::spmm ? node.shape.batch : swept->shape.batch;
  domain.rows = needs.has_rows ? swept->shape.rows : Extent();
  if (swept->sparse()) {
    domain.entries = Domain::Entries::pattern;
    domain.pattern = swept->pattern;
  } else if (swept->shape.cols > max_features) {
    domain.entries = Domain::Entries::grid;
    domain.cols = swept->shape.cols;
  }
  return needs;
}

bool same_entries(const Domain& a, const Domain& b) {
  return a.entries == b.entries && a.pattern == b.pattern && a.cols == b.cols;
}

std::optional<Needs> combined(const Needs& a, const Needs& b) {
  if (a.dtype != b.dtype || a.weight + b.weight > max_kernel_weight) return {};
  const int matrices = a.matrices + b.matrices;
  const bool may_be_small = a.may_be_small && b.may_be_small && matrices <= max_small_matrices;
  if (a.small || b.small) {
    if (!may_be_small || a.domain.batch != b.domain.batch) return {};
    Needs both = a.small ? a : b;
    both.weight = a.weight + b.weight;
    both.matrices = matrices;
    return both;
  }
  const auto has_entries = [](const Needs& needs) {
    return needs.domain.entries != Domain::Entries::absent;
  };
  if (a.has_rows && b.has_rows) {
    if (a.domain.batch != b.domain.batch || a.domain.rows != b.domain.rows) return {};
    if (has_entries(a) && has_entries(b) && !same_entries(a.domain, b.domain)) return {};
  }
  Needs both = has_entries(b) || !a.has_rows ? b : a;
  both.sums_columns = a.sums_columns || b.sums_columns;
  both.weight = a.weight + b.weight;
  both.may_be_small = may_be_small;
  both.matrices = matrices;
  if (both.sums_columns && both.domain.entries == Domain::Entries::grid) return {};
  return both;
}

bool may_compute_operands(const Node& reader) {
  return reader.op() != Op::cast && reader.op() != Op::realign;
}

bool reads_in_row(const Node& reader, std::size_t position, const Node& operand) {
  if (!may_compute_operands(reader)) return false;
  const bool after_all_rows = operand.is_total() || is_scalar_arithmetic(operand);
  if (after_all_rows || is_scalar_arithmetic(reader)) {
    return after_all_rows && is_scalar_arithmetic(reader);
  }
  if (operand.is(reductions::col_sum) || is_merge(operand.op())) return false;
  switch (reader.op()) {
    case Op::map: return operand.shape.rows == reader.shape.rows;
    case Op::sample: return operand.shape.rows == reader.shape.rows && operand.shape.cols == 1;
    case Op::sddmm:
    case Op::spmm: return position == 0;
    default: return true;
  }
}

}  // namespace dsl::detail
