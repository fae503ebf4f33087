#include "planner/forms/application.hpp"

#include <map>
#include <tuple>

#include "graph/build.hpp"
#include "planner/forms/expansion.hpp"
#include "planner/forms/fill.hpp"
#include "planner/forms/scaling.hpp"

namespace dsl::detail {
namespace {

/// The thin matrix that passes through a form.
struct ThinOperand {
  Wide values;
  Support support = {};
};

struct Multiplication {
  NodeId matrix;
  bool flips;
  ThinOperand x;

  bool operator<(const Multiplication& other) const {
    return std::tie(matrix, flips, x.values, x.support) <
           std::tie(other.matrix, other.flips, other.x.values, other.x.support);
  }
};

/// Forms nest to any depth, so this does not recurse: a multiplication that lacks the result of a
/// smaller one asks for it, and is attempted again later.
class Application {
 public:
  Application(Forms& forms, const WideArithmetic& wide, NodeId root)
      : graph_(forms.graph), forms_(forms), wide_(wide), root_(root) {}

  std::optional<Wide> run(const Multiplication& whole, NodeId most_nodes) {
    const NodeId first_node = graph_.size();
    for (pending_ = {whole}; !pending_.empty();) {
      if (graph_.size() - first_node > most_nodes) return {};
      const Multiplication task = pending_.back();
      if (const std::optional<ThinOperand> result = attempt(task)) {
        results_.emplace(task, *result);
        pending_.pop_back();
      }
    }
    return filled_out(whole, results_.at(whole)).values;
  }

 private:
  const ThinOperand* result_of(const Multiplication& task) {
    if (const auto found = results_.find(task); found != results_.end()) return &found->second;
    pending_.push_back(task);
    return nullptr;
  }

  /// A row or a scalar in a sum gives one row, which stands for all.
  ThinOperand filled_out(const Multiplication& task, const ThinOperand& result) const {
    const Extents& shape = graph_[task.matrix].shape;
    return {wide_.spread(result.values, {1, task.flips ? shape.cols : shape.rows, 1}),
            result.support};
  }

  std::optional<ThinOperand> attempt(const Multiplication& task) {
    const Node& node = graph_[task.matrix];
    const Form& form = forms_[task.matrix];
    switch (form.implicit || task.matrix == root_ ? form.kind : Form::Kind::stored) {
      case Form::Kind::stored: return by_forming(task);
      case Form::Kind::same:
      case Form::Kind::transpose: {
        const bool flips = task.flips != (form.kind == Form::Kind::transpose);
        const ThinOperand* result = result_of({node.operands[0], flips, task.x});
        return result != nullptr ? std::optional(*result) : std::nullopt;
      }
      case Form::Kind::sum: return by_sum(node, task);
      case Form::Kind::scaling: return by_scaling(node, form, task);
      case Form::Kind::product: return by_product(node, task);
      case Form::Kind::batch_sum: return by_batch_sum(node, task);
      case Form::Kind::pairwise:
        return node.sparse() ? by_weighted_sparse(form, task) : by_pairwise(task);
      case Form::Kind::fill: return by_fill(task);
    }
    return {};
  }

  /// `matrix`, without the columns that meet only structural zeros of `x`.
  Wide read_by(const ThinOperand& x, NodeId matrix) const {
    const Wide values = wide_.of(matrix);
    return x.support ? kept_within(wide_, flipped(graph_, *x.support), values) : values;
  }

  ThinOperand by_stored(NodeId matrix, const ThinOperand& x) const {
    const Node &node = graph_[matrix], &columns = wide_.node(x.values);
    if (node.shape.cols != columns.shape.rows)
      return {wide_.multiply(wide_.of(matrix), wide_.col_sums(x.values))};
    const Wide result = wide_.densified(wide_.product(read_by(x, matrix), x.values));
    if (!node.sparse()) return {result};
    return {result, support_of_product(graph_, wide_.of(matrix).front(), x.support)};
  }

  ThinOperand by_forming(const Multiplication& task) const {
    return by_stored(task.flips ? flipped(graph_, task.matrix) : task.matrix, task.x);
  }

  std::optional<ThinOperand> by_batch_sum(const Node& node, const Multiplication& task) {
    if (wide_.node(task.x.values).shape.batch > 1) return by_forming(task);
    const ThinOperand* each = result_of({node.operands[0], task.flips, task.x});
    if (each == nullptr) return {};
    return ThinOperand{wide_.batch_sum(each->values, graph_.operand(node).shape.batch)};
  }

  /// `hadamard(X, U * V.t())` times a column `x` is the dots of the rows of U with those of
  /// `X * hadamard(V, x)`.
  std::optional<ThinOperand> by_weighted_sparse(const Form& form, const Multiplication& task) {
    const Expansion weights = Expansion::of(forms_, wide_, form.carrier, task.flips);
    if (weights.sparse || !weights.low_rank) return by_forming(task);
    const auto& [left, right] = *weights.low_rank;
    std::vector<Wide> columns;
    Support support;
    for (Index col = 0; col < wide_.node(task.x.values).shape.cols; ++col) {
      const Wide weighted = wide_.multiply(right, wide_.column(task.x.values, col));
      const ThinOperand* inner =
          result_of({form.scaled,
                     task.flips,
                     {kept_within(wide_, task.x.support, weighted), task.x.support}});
      if (inner == nullptr) return {};
      support = inner->support;
      columns.push_back(wide_.row_sums(wide_.multiply(left, inner->values)));
    }
    return ThinOperand{kept_within(wide_, support, wide_.side_by_side(columns)), support};
  }

  std::optional<ThinOperand> by_sum(const Node& node, const Multiplication& task) {
    const ThinOperand* a = result_of({node.operands[0], task.flips, task.x});
    const ThinOperand* b =
        a != nullptr ? result_of({node.operands[1], task.flips, task.x}) : nullptr;
    if (b == nullptr) return {};
    ThinOperand sum{node.is(Function::add) ? wide_.add(a->values, b->values)
                                           : wide_.subtract(a->values, b->values)};
    if (a->support && b->support)
      sum.support = elementwise(graph_, Function::add, {*a->support, *b->support});
    return sum;
  }

  std::optional<ThinOperand> by_scaling(const Node& node, const Form& form,
                                        const Multiplication& task) {
    const auto scaled = [&](const ThinOperand& columns, bool flips,
                            const Support& support) -> ThinOperand {
      const Wide values = scaled_as(wide_, node, form, flips, columns.values);
      return {node.is(Function::negate) ? values : kept_within(wide_, support, values), support};
    };
    if (scales_columns(graph_, node, form, task.flips)) {
      const ThinOperand* result =
          result_of({form.scaled, task.flips, scaled(task.x, !task.flips, task.x.support)});
      return result != nullptr ? std::optional(*result) : std::nullopt;
    }
    const ThinOperand* result = result_of({form.scaled, task.flips, task.x});
    if (result == nullptr) return {};
    // The zeros of a dense matrix are multiplied like any other element.
    return scaled(*result, task.flips, node.sparse() ? result->support : std::nullopt);
  }

  std::optional<ThinOperand> by_product(const Node& node, const Multiplication& task) {
    const Multiplication first{node.operands[task.flips ? 0 : 1], task.flips, task.x};
    const ThinOperand* inner = result_of(first);
    if (inner == nullptr) return {};
    const ThinOperand* outer =
        result_of({node.operands[task.flips ? 1 : 0], task.flips, filled_out(first, *inner)});
    return outer != nullptr ? std::optional(*outer) : std::nullopt;
  }

  ThinOperand by_pairwise(const Multiplication& task) const {
    const auto [first, second] = forms_.pair_in(task.matrix);
    const auto in_range = [&](const Expansion& expansion) {
      return forms_[task.matrix].widest == DType::f64 ? expansion.balanced(wide_) : expansion;
    };
    const auto expanded = [&](NodeId id) {
      return Expansion::of(forms_, wide_, id, task.flips).with_columns_kept(wide_, task.x.support);
    };
    const Expansion a = expanded(first), b = in_range(expanded(second));
    const Wide& x = task.x.values;
    std::vector<Wide> columns;
    columns.reserve(wide_.node(x).shape.cols);
    for (Index col = 0; col < wide_.node(x).shape.cols; ++col)
      columns.push_back(
          in_range(a.with_columns_scaled(wide_, wide_.column(x, col))).row_dots(wide_, b));
    const Wide dots = wide_.side_by_side(columns);
    if (first != second || !wide_.is_ones(x)) return {dots};
    // Rounding must not leave a sum of squares below 0.
    const NodeId positive = elementwise(graph_, Function::relu, {dots.front()});
    return {kept_within(wide_, positive, dots)};
  }

  ThinOperand by_fill(const Multiplication& task) const {
    const SparsePlusFill split(forms_, task.matrix, task.flips);
    const Wide absent = split.absent_times(wide_, task.x.values, task.x.support);
    if (split.entries) return {wide_.add(by_stored(*split.entries, task.x).values, absent)};
    return {wide_.spread(absent, {1, 1, wide_.node(task.x.values).shape.cols})};
  }

  Graph& graph_;
  Forms& forms_;
  const WideArithmetic& wide_;
  NodeId root_;
  std::vector<Multiplication> pending_;
  std::map<Multiplication, ThinOperand> results_;
};

}  // namespace

std::optional<Wide> form_times(Forms& forms, const WideArithmetic& wide, NodeId matrix, bool flips,
                               const Wide& x, const Support& support, NodeId most_nodes) {
  return Application(forms, wide, matrix).run({matrix, flips, {x, support}}, most_nodes);
}

}  // namespace dsl::detail
