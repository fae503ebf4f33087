#include "planner/cost.hpp"

#include <algorithm>
#include <array>

#include "graph/ops/definition.hpp"

namespace dsl::detail {
namespace {

// What one multiply-add costs, by how its operands are reached.
constexpr double cost_in_blas = 1.0 / 16;
constexpr double cost_on_gathered_rows = 0.5;
constexpr double cost_on_scattered_entries = 8;

constexpr double cost_of_a_flop = 1.0 / 8;

/// Fearing skew, a product counts as having a quarter of the most terms that it can have.
constexpr double feared_share = 0.25, harmless_terms = 1 << 18;

double terms_of_whole_product(const MatrixSize& a, const MatrixSize& b, Skew skew = Skew::ignored) {
  const double even = even_terms(a, b);
  if (skew == Skew::ignored || !a.sparse || !b.sparse) return even;
  const double most = std::min(a.entries * b.longest.row, b.entries * a.longest.column);
  return std::max(even, feared_share * (skew == Skew::feared ? most : most - harmless_terms));
}

MatrixSize size_with(const Node& node, double entries) {
  return {node.shape.batch.bound(), node.shape.rows.bound(), node.shape.cols.bound(), entries,
          node.sparse()};
}

MatrixSize nominal_size(const Graph& graph, const Node& node) {
  MatrixSize size = size_with(node, 0);
  if (!node.sparse()) {
    size.entries = size.rows * size.cols;
    return size;
  }
  const PatternStats& stats = graph.patterns.stats(node.pattern);
  size.entries = stats.entries;
  size.longest = stats.longest;
  return size;
}

/// `size_of_node(node)` gives a node's sizes.
template <class SizeOf>
double flops_given(const Graph& graph, const Node& node, const SizeOf& size_of_node) {
  boost::container::small_vector<MatrixSize, 4> operands;
  for (const NodeId id : node.operands) operands.push_back(size_of_node(graph[id]));
  return definition_of(node.op()).flops(
      {node, size_of_node(node), {operands.data(), operands.size()}});
}

}  // namespace

MatrixSize matrix_size(const Graph& graph, NodeId id) { return nominal_size(graph, graph[id]); }

MatrixSize product_of(const MatrixSize& a, const MatrixSize& b, Skew skew) {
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

Work product_work(const MatrixSize& a, const MatrixSize& b, std::optional<double> mask_entries,
                  Skew skew) {
  const MatrixSize result = product_of(a, b, skew);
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

bool dots_pay(const MatrixSize& a, const MatrixSize& b, double mask_entries) {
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
  const auto only_scales = [&](const Node& diagonal, const Node& other) {
    return diagonal.sparse() && graph.patterns[diagonal.pattern].op == PatternOp::identity &&
           diagonal.shape.rows == diagonal.shape.cols && node.pattern == other.pattern;
  };
  if (only_scales(a, b) || only_scales(b, a)) return true;
  return std::ranges::any_of(
      std::array{node.pattern, graph.patterns.built_as(node.pattern)}, [&](PatternId id) {
        const PatternFormula& pattern = graph.patterns[id];
        return pattern.op == PatternOp::product && pattern.a == a.pattern && pattern.b == b.pattern;
      });
}

bool takes_few_lines(const Graph& graph, const Node& node) {
  if (node.op() != Op::product || !node.sparse()) return false;
  const PatternTable& patterns = graph.patterns;
  const auto takes_from = [&](PatternId list, PatternId whole) {
    return list != no_pattern && whole != no_pattern && patterns.stats(list).is_list &&
           !patterns.stats(whole).has_product &&
           patterns[list].rows.bound() < patterns[list].cols.bound();
  };
  const PatternId a = graph.operand(node, 0).pattern, b = graph.operand(node, 1).pattern;
  return takes_from(a, b) || (b != no_pattern && patterns[b].op == PatternOp::transpose &&
                              takes_from(patterns[b].a, a));
}

bool is_expansive_product(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  return is_whole_product(graph, node) &&
         matrix_size(graph, id).size() > matrix_size(graph, node.operands[0]).size() +
                                             matrix_size(graph, node.operands[1]).size();
}

double stored_values(const Extents& shape, PatternId pattern,
                     std::span<const double> pattern_entries) {
  const double each =
      pattern == no_pattern ? shape.rows.bound() * shape.cols.bound() : pattern_entries[pattern];
  return shape.batch.bound() * each;
}

double flops_of(const Graph& graph, const Node& node, std::span<const double> pattern_entries) {
  return flops_given(graph, node, [&](const Node& of) {
    return size_with(of,
                     stored_values({1, of.shape.rows, of.shape.cols}, of.pattern, pattern_entries));
  });
}

Work work_of(const Graph& graph, NodeId id, Skew skew) {
  const Node& node = graph[id];
  if (node.operands.empty() || node.view()) return {};
  const MatrixSize a = matrix_size(graph, node.operands[0]);
  if (node.op() == Op::product) {
    std::optional<double> mask_entries;
    if (node.sparse() && !is_whole_product(graph, node))
      mask_entries = matrix_size(graph, id).entries;
    return product_work(a, matrix_size(graph, node.operands[1]), mask_entries, skew);
  }
  const double flops =
      flops_given(graph, node, [&](const Node& of) { return nominal_size(graph, of); });
  const double read = node.op() == Op::sample ? 0 : a.size();
  return {std::max(matrix_size(graph, id).size(), read) + cost_of_a_flop * flops, flops};
}

std::vector<double> nominal_entries(const PatternTable& patterns) {
  std::vector<double> entries(patterns.size());
  for (PatternId id = 0; id < patterns.size(); ++id) entries[id] = patterns.stats(id).entries;
  return entries;
}

}  // namespace dsl::detail
