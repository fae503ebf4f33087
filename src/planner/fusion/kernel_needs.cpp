#include "planner/fusion/kernel_needs.hpp"

#include <tuple>

#include "graph/messages.hpp"
#include "graph/ops/definition.hpp"
#include "ir/batch_kernel.hpp"
#include "planner/lowering/kernel_forms.hpp"

namespace dsl::detail {
namespace {

// Bounds on one kernel, which keep compile time and stack use small.
constexpr int max_kernel_weight = 96;
constexpr int weight_of_staged_node = 8;

/// Each block of features would gather the values again, so with more than a few they are stored.
constexpr Index most_features_to_realign_for = 256;

constexpr int max_small_matrices = 24;

// Products of more terms, or of few matrices, are better left to BLAS.
constexpr Index max_small_product_terms = Index{16} * 16 * 16;
constexpr Index min_small_product_batch = 16;
/// With fewer matrices, most lanes would idle through a long iteration.
constexpr Index min_small_decomposition_batch = 4;

/// Whether a product over a semiring is an SpMM, but for its terms.
bool accumulates_rows(const Graph& graph, const Node& node) {
  const auto* choice = std::get_if<Choice>(&node.operation.attributes);
  return graph.operand(node, 0).sparse() && !graph.operand(node, 1).sparse() && !node.sparse() &&
         node.shape.cols <= max_features &&
         (choice == nullptr || (!choice->picks && choice->terms.monoid != Monoid::sum));
}

/// Its operand is in memory and its rows are very short, which a built-in kernel does best.
bool assembles(const Graph& graph, const Node& scatter) {
  return scatter.shape.cols == 1 && graph.operand(scatter, 1).op() == Op::reshape &&
         list_of_scatter(graph, scatter) == no_pattern;
}

}  // namespace

bool fits_within(const Extents& shape, Index extent) {
  return shape.rows <= extent && shape.cols <= extent;
}

bool is_small_operation(const Graph& graph, const Node& node, Fusing fusing) {
  if (factorization_for(node.operation)) {
    return graph.operand(node).shape.cols <= max_small_extent &&
           node.shape.cols <= max_small_extent;
  }
  if (is_decomposition(node.op())) {
    return fits_within(graph.operand(node).shape, max_small_extent) &&
           (fusing == Fusing::always || node.shape.batch >= min_small_decomposition_batch);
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
    case Op::noise:
    case Op::band:
      if (!node.sparse()) needs.independent_cols = node.shape.cols;
      break;
    case Op::gather:
      if (node.shape.rows == 1) return {};  // it would be broadcast
      break;
    case Op::scatter:
      if (assembles(graph, node)) return {};
      [[fallthrough]];
    case Op::semiring_product:
    case Op::chosen_product:
      if (!accumulates_rows(graph, node)) return {};
      needs.weight = weight_of_staged_node;
      swept = &graph.operand(node);
      break;
    case Op::sample: break;
    case Op::realign: needs.only_realigns = true; break;
    case Op::gram:
      needs.sums_columns = true;
      swept = &graph.operand(node);
      [[fallthrough]];
    case Op::tall_product:
      needs.has_dense_product = true;
      needs.weight = weight_of_staged_node;
      break;
    case Op::sddmm:
    case Op::spmm:
      needs.in_blocks = node.op() == Op::spmm && node.get<attr::Gathering>().in_blocks;
      if (needs.in_blocks) needs.independent_cols = node.shape.cols;
      if (!needs.in_blocks && graph.operand(node, 1).shape.cols > max_features) return {};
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
  domain.batch = node.operands.size() > 1 ? node.shape.batch : swept->shape.batch;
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
  }
  for (const auto& [blocks, other] : {std::tie(a, b), std::tie(b, a)}) {
    if (blocks.in_blocks && other.only_realigns && same_entries(a.domain, b.domain) &&
        blocks.independent_cols <= most_features_to_realign_for)
      return blocks;
  }
  const bool keeps_columns_apart =
      a.independent_cols != 0 && a.independent_cols == b.independent_cols;
  if ((a.in_blocks || b.in_blocks) && !keeps_columns_apart) return {};
  // In blocks, rows of any width are features, and need no grid.
  const bool takes_grid = a.in_blocks != b.in_blocks;
  if (!takes_grid && has_entries(a) && has_entries(b) && !same_entries(a.domain, b.domain))
    return {};

  Needs both = !a.in_blocks && (has_entries(b) || !a.has_rows) ? b : a;
  both.sums_columns = a.sums_columns || b.sums_columns;
  both.only_realigns = a.only_realigns && b.only_realigns;
  both.has_dense_product = a.has_dense_product || b.has_dense_product;
  if (both.has_dense_product && has_entries(both)) return {};
  if (!keeps_columns_apart) both.independent_cols = 0;
  both.weight = a.weight + b.weight;
  both.may_be_small = may_be_small;
  both.matrices = matrices;
  if (both.sums_columns && both.domain.entries == Domain::Entries::grid) return {};
  return both;
}

bool may_compute_operand(const Node& reader, std::size_t position) {
  if (reader.op() == Op::tall_product) return position == 0;
  return reader.op() != Op::cast && reader.op() != Op::realign && reader.op() != Op::gather;
}

bool reads_in_row(const Node& reader, std::size_t position, const Node& operand) {
  if (!may_compute_operand(reader, position)) return false;
  const bool after_all_rows = operand.is_total() || is_scalar_arithmetic(operand);
  if (after_all_rows || is_scalar_arithmetic(reader)) {
    return after_all_rows && is_scalar_arithmetic(reader);
  }
  if (operand.is(reductions::col_sum) || operand.op() == Op::gram || is_merge(operand.op()))
    return false;
  switch (reader.op()) {
    case Op::map: return operand.shape.rows == reader.shape.rows;
    case Op::sample: return operand.shape.rows == reader.shape.rows && operand.shape.cols == 1;
    case Op::sddmm:
    case Op::spmm: return position == 0;
    // With features, a term is computed from loads alone.
    case Op::semiring_product: return position == 0 && reader.shape.cols == 1;
    case Op::scatter:
    case Op::chosen_product: return false;
    default: return true;
  }
}

}  // namespace dsl::detail
