#include "planner/cost.hpp"

#include <algorithm>
#include <array>

#include "graph/op_table.hpp"
#include "ir/residual.hpp"

namespace dsl::detail {
namespace {

// What one multiply-add costs, by how its operands are reached.
constexpr double cost_in_blas = 1.0 / 16;
constexpr double cost_on_gathered_rows = 0.5;
constexpr double cost_on_scattered_entries = 8;

constexpr double cost_of_a_flop = 1.0 / 8;

/// Fearing skew, a product counts as having a quarter of the most terms that it can have.
constexpr double feared_share = 0.25, harmless_terms = 1 << 18;

double terms_of_whole_product(const Factor& a, const Factor& b, Skew skew = Skew::ignored) {
  const double even = a.entries * b.entries / a.cols;
  if (skew == Skew::ignored || !a.sparse || !b.sparse) return even;
  const double most = std::min(a.entries * b.longest.row, b.entries * a.longest.column);
  return std::max(even, feared_share * (skew == Skew::feared ? most : most - harmless_terms));
}

Factor factor_with(const Node& node, double entries) {
  return {static_cast<double>(node.shape.batch), static_cast<double>(node.shape.rows),
          static_cast<double>(node.shape.cols), entries, node.sparse()};
}

Factor nominal_factor(const Graph& graph, const Node& node) {
  Factor factor = factor_with(node, 0);
  if (!node.sparse()) {
    factor.entries = factor.rows * factor.cols;
    return factor;
  }
  const PatternStats& stats = graph.patterns.stats(node.pattern);
  factor.entries = stats.entries;
  factor.longest = stats.longest;
  return factor;
}

/// `factor(node)` gives a node's sizes.
template <class FactorOf>
double flops_given(const Graph& graph, const Node& node, const FactorOf& factor) {
  if (is_leaf(node.op()) || node.view()) return 0;
  const Factor result = factor(node);
  if (is_generator(node.op())) return result.size();
  const Factor a = factor(graph.operand(node));
  switch (node.op()) {
    case Op::map: return result.size() * info_of(node.operation.function).cost;
    case Op::paste: return factor(graph.operand(node, 1)).size();
    case Op::cholesky_factor: return result.size() * a.cols / 3;
    case Op::lu_factor: return 2 * a.size() * a.cols / 3;
    case Op::substitute: return result.size() * a.cols;
    case Op::lu_solve: return 2 * result.size() * a.cols;
    case Op::lu_inverse: return 4 * result.size() * a.cols / 3;
    case Op::lu_logdet: return result.size() * a.cols * info_of(Function::log).cost;
    case Op::sddmm: return 2 * result.size() * a.cols;
    case Op::masked_spgemm:
    case Op::masked_spgemm_sum: {
      const Factor b = factor(graph.operand(node, 1));
      const Factor at = node.sparse() ? result : factor(graph.operand(node, 2));
      return 2 * at.size() * std::min(a.entries / a.rows, b.entries / b.rows);
    }
    case Op::sampled_spmm: return 2 * result.size() * a.entries / a.rows;
    case Op::product:
    case Op::spmm:
    case Op::spgemm:
      return 2 * result.batch * terms_of_whole_product(a, factor(graph.operand(node, 1)));
    case Op::product_residual: {
      const bool two_words =
          node.operation.arguments[1] == 1 && a.entries <= longest_two_word_sum * a.rows;
      const Factor b = factor(graph.operand(node, 1));
      const double terms =
          result.sparse && !b.sparse ? result.entries * a.cols : terms_of_whole_product(a, b);
      return (two_words ? 10 : 22) * result.batch * terms;
    }
    case Op::norm:
    case Op::row_norm: return 2 * a.size();
    case Op::softmax:
    case Op::log_softmax: return result.size() * (4 + info_of(Function::exp).cost);
    case Op::row_sum:
    case Op::row_max:
    case Op::col_sum:
    case Op::batch_sum: return a.size();
    default: return is_total(node.op()) ? a.size() : 0;
  }
}

}  // namespace

Factor factor_of(const Graph& graph, NodeId id) { return nominal_factor(graph, graph[id]); }

Factor product_of(const Factor& a, const Factor& b, Skew skew) {
  const bool sparse = a.sparse && b.sparse;
  const double area = a.rows * b.cols;
  return {std::max(a.batch, b.batch),
          a.rows,
          b.cols,
          sparse ? std::min(area, terms_of_whole_product(a, b, skew)) : area,
          sparse,
          {std::min(b.cols, a.longest.row * b.longest.row),
           std::min(a.rows, a.longest.column * b.longest.column)}};
}

Work product_work(const Factor& a, const Factor& b, std::optional<double> mask_entries, Skew skew) {
  const Factor result = product_of(a, b, skew);
  double terms = terms_of_whole_product(a, b, skew);
  double upkeep = 0;
  double each = a.sparse || b.sparse ? cost_on_gathered_rows : cost_in_blas;
  if (result.sparse) {
    // Finding the pattern reads both operands again, and skewed rows have more terms than
    // estimated.
    upkeep = a.entries + b.entries;
    each = cost_on_scattered_entries;
  } else if (mask_entries) {
    terms *= *mask_entries / result.entries;
    each = a.sparse || b.sparse ? cost_on_scattered_entries / 4 : cost_on_gathered_rows;
  }
  const double written = mask_entries.value_or(result.entries);
  return {result.batch * ((terms + upkeep) * each + written) + a.size() + b.size(),
          2 * result.batch * terms};
}

bool dots_pay(const Factor& a, const Factor& b, double mask_entries) {
  // The margin is for skewed rows, which cost the dots nothing and the rows far more than their
  // mean.
  constexpr double margin = 4;
  const double probes = mask_entries * std::min(a.entries / a.rows, b.entries / b.cols);
  return is_worth_transposing(b.rows, b.cols, b.entries) &&
         probes <= margin * terms_of_whole_product(a, b);
}

bool is_whole_product(const Graph& graph, const Node& node) {
  if (node.op() != Op::product) return false;
  const Node &a = graph.operand(node, 0), &b = graph.operand(node, 1);
  if (node.shape.batch != std::max(a.shape.batch, b.shape.batch)) return false;
  if (!node.sparse()) return true;
  return std::ranges::any_of(
      std::array{node.pattern, graph.patterns.built_as(node.pattern)}, [&](PatternId id) {
        const PatternFormula& pattern = graph.patterns[id];
        return pattern.op == PatternOp::product && pattern.a == a.pattern && pattern.b == b.pattern;
      });
}

bool is_expansive_product(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  return is_whole_product(graph, node) &&
         factor_of(graph, id).size() >
             factor_of(graph, node.operands[0]).size() + factor_of(graph, node.operands[1]).size();
}

double stored_values(const Shape& shape, PatternId pattern,
                     std::span<const double> pattern_entries) {
  const double each = pattern == no_pattern
                          ? static_cast<double>(shape.rows) * static_cast<double>(shape.cols)
                          : pattern_entries[pattern];
  return static_cast<double>(shape.batch) * each;
}

double flops_of(const Graph& graph, const Node& node, std::span<const double> pattern_entries) {
  return flops_given(graph, node, [&](const Node& of) {
    return factor_with(
        of, stored_values({1, of.shape.rows, of.shape.cols}, of.pattern, pattern_entries));
  });
}

Work work_of(const Graph& graph, NodeId id, Skew skew) {
  const Node& node = graph[id];
  if (node.operands.empty() || node.view()) return {};
  const Factor a = factor_of(graph, node.operands[0]);
  if (node.op() == Op::product) {
    std::optional<double> mask_entries;
    if (node.sparse() && !is_whole_product(graph, node))
      mask_entries = factor_of(graph, id).entries;
    return product_work(a, factor_of(graph, node.operands[1]), mask_entries, skew);
  }
  const double flops =
      flops_given(graph, node, [&](const Node& of) { return nominal_factor(graph, of); });
  const double read = node.op() == Op::sample ? 0 : a.size();
  return {std::max(factor_of(graph, id).size(), read) + cost_of_a_flop * flops, flops};
}

std::vector<double> nominal_entries(const PatternTable& patterns) {
  std::vector<double> entries(patterns.size());
  for (PatternId id = 0; id < patterns.size(); ++id) entries[id] = patterns.stats(id).entries;
  return entries;
}

}  // namespace dsl::detail
