#include "planner/forms/expansion.hpp"

#include <algorithm>
#include <map>

#include "graph/build.hpp"
#include "planner/forms/fill.hpp"
#include "planner/forms/scaling.hpp"

namespace dsl::detail {
namespace {

void add_into(const WideArithmetic& wide, std::optional<Wide>& sum, const Wide& term) {
  sum = sum ? wide.add(*sum, term) : term;
}

/// A low-rank term. Its scalar stays apart, so that the same factors are known when they recur.
struct WeightedTerm {
  Wide left;
  Wide right;
  Wide weight = {};  ///< 1, if it is empty
  bool negative = false;

  Wide signed_weight(const WideArithmetic& wide) const {
    const Wide size = weight.empty() ? wide.ones(1) : weight;
    return negative ? wide.negated(size) : size;
  }

  Wide weighted_left(const WideArithmetic& wide) const {
    if (!weight.empty()) return wide.multiply(left, signed_weight(wide));
    return negative ? wide.negated(left) : left;
  }
};

/// An expansion whose low-rank terms are not yet joined.
struct Terms {
  std::optional<Wide> sparse;
  std::vector<WeightedTerm> low_rank = {};

  void add(const WideArithmetic& wide, const WeightedTerm& term) {
    const auto same = std::ranges::find_if(low_rank, [&](const WeightedTerm& each) {
      return each.left == term.left && each.right == term.right;
    });
    if (same == low_rank.end()) return low_rank.push_back(term);
    *same = {term.left, term.right, wide.add(same->signed_weight(wide), term.signed_weight(wide))};
  }

  Terms transposed(const WideArithmetic& wide) const {
    Terms result = *this;
    if (sparse) result.sparse = wide.transposed(*sparse);
    for (WeightedTerm& term : result.low_rank) std::swap(term.left, term.right);
    return result;
  }

  Terms summed_over_batch(const WideArithmetic& wide, Index count) const {
    Terms result;
    if (sparse) result.sparse = wide.batch_sum(*sparse, count);
    for (const auto& [left, right, weight, negative] : low_rank) {
      for (Index k = 0; k < count; ++k)
        result.add(wide, {wide.member(left, k), wide.member(right, k), weight, negative});
    }
    return result;
  }

  Expansion joined(const WideArithmetic& wide) const {
    if (low_rank.empty()) return {sparse, std::nullopt};
    std::vector<Wide> lefts, rights;
    for (const WeightedTerm& term : low_rank) {
      lefts.push_back(term.weighted_left(wide));
      rights.push_back(term.right);
    }
    return {sparse, LowRank{wide.side_by_side(lefts), wide.side_by_side(rights)}};
  }
};

class Expander {
 public:
  Expander(const Forms& forms, const WideArithmetic& wide)
      : graph_(forms.graph), forms_(forms), wide_(wide) {}

  Terms run(NodeId root) {
    const auto opens = [&](NodeId id) {
      return is_open(id) && forms_[id].kind != Form::Kind::fill && !has_formed_factor(id);
    };
    for (const NodeId id : forms_.beneath(root, opens)) {
      if (is_open(id)) terms_[id] = expanded(id);
    }
    return terms_.at(root);
  }

 private:
  bool is_open(NodeId id) const { return forms_[id].implicit && !graph_[id].sparse(); }

  bool has_formed_factor(NodeId id) const {
    return forms_[id].kind == Form::Kind::product &&
           std::ranges::any_of(graph_[id].operands,
                               [&](NodeId of) { return !is_open(of) && !graph_[of].sparse(); });
  }

  /// An operand of a node of that shape.
  Terms part(NodeId id, const Extents& shape) const {
    if (is_open(id)) return terms_.at(id);
    const Wide values = wide_.of(id);
    if (graph_[id].sparse()) return {values};
    if (graph_[id].shape.cols > 1)
      return {{}, {{wide_.ones(shape.rows), wide_.transposed(values)}}};
    return {{}, {{wide_.spread(values, {1, shape.rows, 1}), wide_.ones(shape.cols)}}};
  }

  Terms expanded(NodeId id) const {
    const Node& node = graph_[id];
    const Form& form = forms_[id];
    if (form.kind == Form::Kind::fill) return of_fill(id);
    if (form.kind == Form::Kind::scaling) return scaled(node, form);
    if (form.kind == Form::Kind::product) return multiplied(id);
    const Terms first = part(node.operands[0], node.shape);
    if (form.kind == Form::Kind::sum) return added(node, first);
    if (form.kind == Form::Kind::batch_sum)
      return first.summed_over_batch(wide_, graph_.operand(node).shape.batch);
    return form.kind == Form::Kind::transpose ? first.transposed(wide_) : first;
  }

  /// Here the entries must be corrections to the fill. A row that is full has no use for a fill,
  /// which may be infinite, and gets 0.
  Terms of_fill(NodeId id) const {
    const bool flips = forms_[id].fill == Form::Fill::by_column;
    const SparsePlusFill split(forms_, id, flips);
    const NodeId fill = kept_within(graph_, split.absent_counts(graph_), split.fill);
    Terms terms = part(fill, split.shape);
    if (split.entries) {
      const NodeId covered = at_pattern(graph_, fill, graph_[*split.entries].pattern, split.shape);
      terms.sparse = wide_.subtract(wide_.of(*split.entries), wide_.of(covered));
    }
    return flips ? terms.transposed(wide_) : terms;
  }

  Terms added(const Node& node, Terms terms) const {
    const bool subtracts = node.is(Function::subtract);
    const Terms second = part(node.operands[1], node.shape);
    if (second.sparse)
      add_into(wide_, terms.sparse, subtracts ? wide_.negated(*second.sparse) : *second.sparse);
    for (WeightedTerm term : second.low_rank) {
      term.negative ^= subtracts;
      terms.add(wide_, term);
    }
    return terms;
  }

  Terms scaled(const Node& node, const Form& form) const {
    Terms terms = part(form.scaled, node.shape);
    if (terms.sparse) terms.sparse = scaled_as(wide_, node, form, false, *terms.sparse);
    const bool columns = scales_columns(graph_, node, form, false);
    for (WeightedTerm& term : terms.low_rank) {
      if (node.is(Function::negate)) {
        term.negative = !term.negative;
      } else if (scales_evenly(graph_, node, form)) {
        term = {term.left, term.right,
                scaled_as(wide_, node, form, false, term.signed_weight(wide_))};
      } else {
        Wide& factor = columns ? term.right : term.left;
        factor = scaled_as(wide_, node, form, columns, factor);
      }
    }
    return terms;
  }

  Terms multiplied(NodeId id) const {
    const NodeId a = graph_[id].operands[0], b = graph_[id].operands[1];
    if (has_formed_factor(id)) {
      return {{}, {{wide_.densified(wide_.of(a)), wide_.transposed(wide_.densified(wide_.of(b)))}}};
    }
    const Expansion left = part(a, graph_[a].shape).joined(wide_);
    const Expansion flipped_right = part(b, graph_[b].shape).transposed(wide_).joined(wide_);
    Terms terms;
    if (left.low_rank) {
      terms.low_rank.push_back(
          {left.low_rank->left, flipped_right.times(wide_, left.low_rank->right)});
    }
    if (left.sparse && flipped_right.low_rank) {
      terms.low_rank.push_back({wide_.product(*left.sparse, flipped_right.low_rank->right),
                                flipped_right.low_rank->left});
    }
    if (left.sparse && flipped_right.sparse)
      terms.sparse = wide_.product(*left.sparse, wide_.transposed(*flipped_right.sparse));
    return terms;
  }

  Graph& graph_;
  const Forms& forms_;
  const WideArithmetic& wide_;
  std::map<NodeId, Terms> terms_;
};

NodeId largest_in_rows(Graph& graph, const Wide& a) {
  return reduced(graph, reductions::row_max, elementwise(graph, Function::abs, {a.front()}));
}

Wide by_power_of_two(const WideArithmetic& wide, Function function, const Wide& a, NodeId power) {
  return wide.each_word(
      a, [&](NodeId word) { return elementwise(wide.graph, function, {word, power}); });
}

}  // namespace

Expansion Expansion::of(const Forms& forms, const WideArithmetic& wide, NodeId id, bool flips) {
  const Terms terms = Expander(forms, wide).run(id);
  return (flips ? terms.transposed(wide) : terms).joined(wide);
}

Wide Expansion::times(const WideArithmetic& wide, const Wide& x) const {
  std::optional<Wide> sum;
  if (sparse) sum = wide.densified(wide.product(*sparse, x));
  if (low_rank) {
    add_into(wide, sum,
             wide.product(low_rank->left, wide.product(wide.transposed(low_rank->right), x)));
  }
  return sum.value_or(Wide{});
}

Wide Expansion::times(const WideArithmetic& wide, const Expansion& other) const {
  std::optional<Wide> sum;
  if (other.sparse) sum = times(wide, *other.sparse);
  if (other.low_rank) {
    add_into(
        wide, sum,
        wide.product(times(wide, other.low_rank->left), wide.transposed(other.low_rank->right)));
  }
  return sum.value_or(Wide{});
}

Wide Expansion::row_dots(const WideArithmetic& wide, const Expansion& other) const {
  std::optional<Wide> sum;
  const auto add_dots = [&](const Wide& a, const Wide& b) {
    add_into(wide, sum, wide.row_sums(wide.multiply(a, b)));
  };
  if (sparse && other.sparse) add_dots(*sparse, *other.sparse);
  if (sparse && other.low_rank)
    add_dots(other.low_rank->left, wide.product(*sparse, other.low_rank->right));
  if (low_rank) add_dots(low_rank->left, other.times(wide, low_rank->right));
  return sum.value_or(Wide{});
}

Wide Expansion::at(const WideArithmetic& wide, PatternId pattern, const Extents& shape) const {
  std::optional<Wide> sum;
  if (sparse) {
    sum = wide.each_word(*sparse, [&](NodeId word) {
      return at_pattern(wide.graph, word, pattern,
                        {wide.graph[word].shape.batch, shape.rows, shape.cols});
    });
  }
  if (low_rank)
    add_into(wide, sum, wide.product(low_rank->left, wide.transposed(low_rank->right), pattern));
  return wide.spread(sum.value_or(Wide{}), shape);
}

Expansion Expansion::with_columns_kept(const WideArithmetic& wide, const Support& support) const {
  Expansion result = *this;
  if (sparse) result.sparse = kept_within(wide, flipped(wide.graph, support), *sparse);
  if (low_rank) result.low_rank = {low_rank->left, kept_within(wide, support, low_rank->right)};
  return result;
}

Expansion Expansion::with_columns_scaled(const WideArithmetic& wide, const Wide& by) const {
  Expansion result = *this;
  if (wide.is_ones(by)) return result;
  if (sparse) result.sparse = wide.multiply(*sparse, wide.transposed(by));
  if (low_rank) result.low_rank = {low_rank->left, wide.multiply(low_rank->right, by)};
  return result;
}

Expansion Expansion::balanced(const WideArithmetic& wide) const {
  if (!low_rank) return *this;
  Graph& graph = wide.graph;
  const NodeId largest = largest_in_rows(graph, wide.transposed(low_rank->right));
  const NodeId scales = flipped(graph, elementwise(graph, Function::binade, {largest}));
  return {sparse, LowRank{by_power_of_two(wide, Function::multiply, low_rank->left, scales),
                          by_power_of_two(wide, Function::divide, low_rank->right, scales)}};
}

NodeId Expansion::row_magnitudes(Graph& graph) const {
  NodeId largest = constant(graph, DType::f64, 0);
  const auto include = [&](const Wide& part) {
    largest = elementwise(graph, Function::maximum, {largest, largest_in_rows(graph, part)});
  };
  if (sparse) include(*sparse);
  if (low_rank) include(low_rank->left);
  return largest;
}

Expansion Expansion::divided_exactly(const WideArithmetic& wide, NodeId by) const {
  Expansion result = *this;
  if (sparse) result.sparse = by_power_of_two(wide, Function::divide, *sparse, by);
  if (low_rank)
    result.low_rank = {by_power_of_two(wide, Function::divide, low_rank->left, by),
                       low_rank->right};
  return result;
}

}  // namespace dsl::detail
