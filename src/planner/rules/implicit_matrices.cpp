// Products, sums, extremes and norms of implicit matrices, without forming them. The rules build
// the other way of computing a node, and keep it if it is less work.
#include <algorithm>
#include <limits>

#include "graph/build.hpp"
#include "planner/forms/application.hpp"
#include "planner/forms/expansion.hpp"
#include "planner/forms/fill.hpp"
#include "planner/rules/norms.hpp"
#include "planner/rules/rules.hpp"

namespace dsl::detail {
namespace {

/// What starting a step costs, which keeps small work as it was written.
constexpr double cost_of_a_node = 256;

/// A form is left alone if applying it takes more nodes than the graph has by far, as only one
/// whose terms multiply with its depth does.
constexpr NodeId most_new_nodes = 200'000, most_new_nodes_per_node = 256;

/// Joining low-rank terms takes a few nodes for each of their columns.
constexpr double most_expanded_rank = 16'384;

/// Each column goes through an expanded square by itself, in some dozens of steps.
constexpr Index most_columns_through_a_square = 256;

/// Which rule a form belongs to.
enum class Structure : std::uint8_t { linear, fill, square };

/// A way to compute a node, and the work on its operands that it makes unnecessary.
struct Candidate {
  Rewritten node;
  Work spared;
};

class ImplicitMatrices {
 public:
  ImplicitMatrices(Rewriter& rewriter, NodeId id)
      : rewriter_(rewriter),
        graph_(rewriter.graph),
        forms_(rewriter.forms()),
        id_(id),
        node_(graph_[id]) {}

  /// The best way to compute a product whose operand has that structure.
  Rewritten product(Structure structure) {
    if (node_.sparse() && is_whole_product(graph_, node_)) return {};
    if (node_.sparse()) return structure == Structure::linear ? masked_product() : std::nullopt;
    if (!is_whole_product(graph_, node_)) return {};
    std::vector<Candidate> candidates;
    bool has_structural_zeros = false;
    for (const std::size_t side : {0, 1}) {
      const NodeId matrix = node_.operands[side], other = node_.operands[1 - side];
      if (!has_thin_product(matrix) || structure_of(matrix) != structure) continue;
      const Support inner = support_of(other, side), outer = support_of(other, 1 - side);
      has_structural_zeros |= inner || outer;
      Rewritten result = side == 0 ? times(matrix, false, other, inner)
                                   : flipped(graph_, times(matrix, true, flipped(graph_, other),
                                                           flipped(graph_, inner)));
      if (result) result = kept_within(graph_, outer, *result);
      candidates.push_back({result, forms_.saved_by_reader(matrix)});
    }
    if (!candidates.empty() && !has_structural_zeros) candidates.push_back(product_of_expansions());
    return best_of(candidates);
  }

  Rewritten reduction(Structure structure) {
    const NodeId matrix = node_.operands[0];
    const Form& form = forms_[matrix];
    const bool own_product = form.kind == Form::Kind::product && !rewriter_.shared(matrix);
    if (!form.implicit && (!own_product || !is_sum())) return {};
    const bool squares = node_.op() == Op::norm && form.fill == Form::Fill::unknown;
    if (structure != (squares ? Structure::square : structure_of(matrix))) return {};

    Rewritten result;
    if (is_sum()) {
      result = summed(matrix, node_.get<Reduction>());
    } else if (squares) {
      result = norm_by_expansion(matrix);
    } else if (structure == Structure::fill) {
      result = node_.op() == Op::norm ? norm_of_fill() : extreme_of_fill(matrix);
    }
    return best_of({{result, forms_.saved_by_reader(matrix)}});
  }

 private:
  /// That of the rows (on side 0) or the columns of an operand of this product, where they have
  /// zeros that the product as written does not multiply.
  Support support_of(NodeId operand, std::size_t side) const {
    if (graph_[operand].sparse()) {
      // Along the inner dimension, a sparse operand skips them by itself.
      if (operand == node_.operands[1 - side]) return {};
      const NodeId lines = side == 0 ? operand : flipped(graph_, operand);
      const NodeId counts = support_of_product(graph_, lines, {});
      return side == 0 ? counts : flipped(graph_, counts);
    }
    if (node_.order() != Order::reassociated) return {};
    return support_at_end(graph_, operand, side);
  }

  /// The operand at `side` of a masked product, without a mask of its own if that hides nothing.
  NodeId unmasked_operand(const Node& product, std::size_t side) const {
    const NodeId own = product.operands[side];
    const std::optional<NodeId> dense = forms_[own].unmasked;
    const Node& other = graph_.operand(product, 1 - side);
    if (!dense || !other.sparse() || !forms_[*dense].implicit) return own;
    PatternTable& patterns = graph_.patterns;
    const PatternId across = patterns.transpose(other.pattern);
    const PatternId read = side == 0 ? patterns.product(node_.pattern, across)
                                     : patterns.product(across, node_.pattern);
    return patterns.is_subset(read, graph_[own].pattern) ? *dense : own;
  }

  /// A product that is needed at a pattern only, and has an implicit factor.
  Rewritten masked_product() const {
    const bool samples = node_.op() == Op::sample;
    const Node& product = samples ? graph_.operand(node_) : node_;
    NodeList factors = product.operands;
    Work spared;
    int implicit = 0, sums = 0;
    for (const std::size_t side : {0, 1}) {
      const NodeId own = product.operands[side];
      const NodeId factor = factors[side] = samples ? own : unmasked_operand(product, side);
      if (graph_[factor].sparse() || !forms_[factor].implicit) continue;
      ++implicit;
      sums += forms_[factor].has_sum ? 1 : 0;
      spared += factor == own ? forms_.saved_by_reader(own) : work_of_pattern(product, side);
    }
    if (implicit == 0) return {};
    if (samples) {
      spared += product_work(matrix_size(graph_, factors[0]), matrix_size(graph_, factors[1]),
                             matrix_size(graph_, id_).entries);
    }
    const NodeId whole = detail::product(graph_, factors[0], factors[1]);
    forms_.recognise(whole);
    if (!is_worth_expanding(whole)) return {};
    const WideArithmetic wide(graph_, words_for(forms_[whole].widest, sums));
    const Wide result =
        Expansion::of(forms_, wide, whole, false).at(wide, node_.pattern, node_.shape);
    return best_of({{wide.rounded(result, node_.dtype), spared}});
  }

  /// Of the sparse product at whose pattern the operand at `side` lies.
  Work work_of_pattern(const Node& product, std::size_t side) const {
    const MatrixSize own = matrix_size(graph_, id_),
                     other = matrix_size(graph_, flipped(graph_, product.operands[1 - side]));
    return side == 0 ? product_work(own, other, {}, Skew::feared_if_large)
                     : product_work(other, own, {}, Skew::feared_if_large);
  }

  bool is_sum() const {
    return node_.is(reductions::sum) || node_.is(reductions::row_sum) ||
           node_.is(reductions::col_sum);
  }

  /// Only sums and products are linear. And sparse terms alone, though linear, have a fill of 0
  /// that spreads a NaN.
  bool goes_by_fill(NodeId matrix) const {
    const Form& form = forms_[matrix];
    const bool reader_is_linear = node_.op() == Op::product || is_sum();
    return form.fill != Form::Fill::unknown &&
           (form.kind == Form::Kind::fill || form.rank == 0 || !reader_is_linear);
  }

  Structure structure_of(NodeId matrix) const {
    if (goes_by_fill(matrix)) return Structure::fill;
    return forms_[matrix].has_pairwise ? Structure::square : Structure::linear;
  }

  /// Each term writes a result, which must not outweigh the matrix that is no longer formed.
  bool has_thin_product(NodeId matrix) const {
    return forms_[matrix].implicit &&
           (graph_[matrix].sparse() ||
            2 * matrix_size(graph_, id_).size() <= matrix_size(graph_, matrix).size());
  }

  /// An expansion is quadratic in its rank, and is not even built unless that is far below n.
  bool is_worth_expanding(NodeId matrix) const {
    const Extents& shape = graph_[matrix].shape;
    const double rank = forms_[matrix].rank;
    return forms_[matrix].implicit && !graph_[matrix].sparse() &&
           2 * rank <= std::min(shape.rows.bound(), shape.cols.bound()) &&
           rank <= most_expanded_rank;
  }

  bool has_affordable_squares(NodeId matrix) const {
    if (!forms_[matrix].has_pairwise) return true;
    const auto opens = [&](NodeId of) { return forms_[of].implicit && forms_[of].has_pairwise; };
    return std::ranges::all_of(forms_.beneath(matrix, opens), [&](NodeId of) {
      return !opens(of) || forms_[of].kind != Form::Kind::pairwise ||
             std::ranges::all_of(forms_.pair_in(of), [&](NodeId part) {
               return graph_[part].sparse() || is_worth_expanding(part);
             });
    });
  }

  WideArithmetic arithmetic_for(NodeId matrix) const {
    const Form& form = forms_[matrix];
    // A lone product is only reassociated, unless it is summed, which distributes it.
    int cancellations = form.has_sum || form.has_pairwise || node_.op() != Op::product ? 1 : 0;
    if ((form.has_pairwise && form.has_sum) || form.has_varying_fill) cancellations = 2;
    if (goes_by_fill(matrix)) cancellations = form.fill == Form::Fill::uniform ? 1 : 2;
    return {graph_, words_for(form.widest, cancellations)};
  }

  std::optional<Wide> applied(const WideArithmetic& wide, NodeId matrix, bool flips, const Wide& x,
                              const Support& support = {}) const {
    if (!has_affordable_squares(matrix)) return {};
    const double most_nodes = most_new_nodes + most_new_nodes_per_node * rewriter_.nodes_at_start();
    return form_times(forms_, wide, matrix, flips, x, support,
                      static_cast<NodeId>(std::min(most_nodes, 1e9)));
  }

  /// For each column, a power of two midway between its largest and its smallest element but 0.
  NodeId middle_scales(NodeId x) const {
    const auto map = [&](Function function, const NodeList& operands) {
      return elementwise(graph_, function, operands);
    };
    const NodeId sizes = flipped(graph_, map(Function::abs, {x}));
    const NodeId infinity = constant(graph_, DType::f64, std::numeric_limits<double>::infinity());
    const NodeId nonzero = elementwise(graph_, Function::where, {sizes, sizes, infinity},
                                       graph_[sizes].shape, graph_[sizes].pattern);
    const NodeId largest = reduced(graph_, reductions::row_max, sizes);
    const NodeId least = map(
        Function::negate, {reduced(graph_, reductions::row_max, map(Function::negate, {nonzero}))});
    const NodeId middle =
        map(Function::multiply, {map(Function::sqrt, {largest}), map(Function::sqrt, {least})});
    return flipped(graph_, map(Function::binade, {middle}));
  }

  /// `matrix`, or its transpose, times `x`, whose rows have that support.
  Rewritten times(NodeId matrix, bool flips, NodeId x, const Support& support) const {
    const Form& form = forms_[matrix];
    const WideArithmetic wide = arithmetic_for(matrix);
    if (goes_by_fill(matrix)) return fill_times(wide, matrix, flips, x, support);
    if (form.has_pairwise &&
        (graph_[x].sparse() || graph_[x].shape.cols > most_columns_through_a_square))
      return {};

    // A scalar is applied after the matrix, whose product with `x` may be out of range without it.
    // `double` has room for any `float`, and else `x` is brought near 1 and back.
    const bool rescales = form.has_scaling && form.widest == DType::f64;
    NodeId columns = wide.of(x).front();
    const NodeId scales = rescales ? middle_scales(columns) : 0;
    if (rescales) columns = elementwise(graph_, Function::divide, {columns, scales});
    const std::optional<Wide> result = applied(wide, matrix, flips, {columns}, support);
    if (!result) return {};
    const NodeId first = result->front();
    return wide.rounded(
        {rescales ? elementwise(graph_, Function::multiply, {first, scales}) : first}, node_.dtype);
  }

  /// With no `x`, the sum of each row. Only the absent part has terms that cancel.
  NodeId fill_times(const WideArithmetic& wide, NodeId matrix, bool flips, Rewritten x,
                    const Support& support = {}) const {
    const SparsePlusFill split(forms_, matrix, flips);
    const NodeId absent = wide.rounded(
        split.absent_times(wide, x ? wide.of(*x) : wide.ones(split.shape.cols), support),
        node_.dtype);
    if (!split.entries) return wide.spread({absent}, {split.shape.batch, split.shape.rows, 1})[0];
    const NodeId entries = kept_within(graph_, flipped(graph_, support), *split.entries);
    const NodeId present = x ? densified(graph_, detail::product(graph_, entries, *x))
                             : reduced(graph_, reductions::row_sum, entries);
    return is_zero(graph_[absent]) ? present
                                   : elementwise(graph_, Function::add, {present, absent});
  }

  Candidate product_of_expansions() const {
    const NodeId a = node_.operands[0], b = node_.operands[1];
    for (const NodeId operand : node_.operands) {
      if (!has_thin_product(operand) || !is_worth_expanding(operand)) return {};
    }
    const bool is_double = forms_[a].widest == DType::f64 || forms_[b].widest == DType::f64;
    const WideArithmetic wide(graph_, words_for(is_double ? DType::f64 : DType::f32,
                                                forms_[a].has_sum && forms_[b].has_sum ? 2 : 1));
    const Wide result =
        Expansion::of(forms_, wide, a, false).times(wide, Expansion::of(forms_, wide, b, false));
    Work spared = forms_.saved_by_reader(a);
    spared += forms_.saved_by_reader(b);
    return {wide.rounded(result, node_.dtype), spared};
  }

  /// The `sum`, `row_sum` or `col_sum`.
  Rewritten summed(NodeId matrix, Reduction reduction) const {
    const WideArithmetic wide = arithmetic_for(matrix);
    const Extents& shape = graph_[matrix].shape;
    // A total goes along the rows or the columns, whichever the fill is the same in.
    const bool flips =
        reduction == reductions::col_sum ||
        (reduction == reductions::sum && forms_[matrix].fill == Form::Fill::by_column);
    NodeId sums = 0;
    if (goes_by_fill(matrix)) {
      sums = fill_times(wide, matrix, flips, std::nullopt);
    } else if (const auto result =
                   applied(wide, matrix, flips, wide.ones(flips ? shape.rows : shape.cols))) {
      const Wide each = wide.spread(*result, {shape.batch, 1, 1});
      sums = (reduction == reductions::sum ? wide.col_sums(each) : each).front();
    } else {
      return {};
    }
    if (reduction == reductions::sum) sums = reduced(graph_, reductions::sum, sums);
    sums = converted(graph_, sums, node_.dtype);
    return reduction == reductions::col_sum ? flipped(graph_, sums) : sums;
  }

  Rewritten extreme_of_fill(NodeId matrix) const {
    const bool flips = forms_[matrix].fill == Form::Fill::by_column;
    if (flips && node_.is(reductions::row_max)) return {};
    return SparsePlusFill(forms_, matrix, flips).extreme(graph_, node_.get<Reduction>());
  }

  NodeId norm_of_fill() {
    return norm_by_sums(graph_, node_, [&](NodeId squares) {
      forms_.recognise(squares);
      const Reduction sum{node_.get<Axis>(), Monoid::sum};
      return summed(squares, sum).value_or(reduced(graph_, sum, squares));
    });
  }

  Rewritten norm_by_expansion(NodeId matrix) const {
    if (!is_worth_expanding(matrix)) return {};
    const Form& form = forms_[matrix];
    const bool total = node_.get<Axis>() == Axis::all;
    const WideArithmetic wide(graph_, words_for(form.widest, form.has_sum ? 2 : 1));
    Expansion expansion = Expansion::of(forms_, wide, matrix, false);
    NodeId scale = constant(graph_, DType::f64, 1);
    if (form.widest == DType::f64) {
      expansion = expansion.balanced(wide);
      const NodeId sizes = expansion.row_magnitudes(graph_);
      scale = elementwise(graph_, Function::binade,
                          {total ? reduced(graph_, reductions::max, sizes) : sizes});
      expansion = expansion.divided_exactly(wide, scale);
    }
    const Wide dots =
        wide.spread(expansion.row_dots(wide, expansion), {graph_[matrix].shape.batch, 1, 1});
    // Rounding must not leave a sum of squares below 0.
    NodeId squares = elementwise(graph_, Function::relu, {dots.front()});
    if (total) squares = reduced(graph_, reductions::sum, squares);
    const NodeId root = elementwise(graph_, Function::sqrt, {squares});
    return converted(graph_, elementwise(graph_, Function::multiply, {root, scale}), node_.dtype);
  }

  /// The work of the nodes beneath `root` that this pass has made.
  Work new_work_in(NodeId root) const {
    const auto is_new = [&](NodeId of) { return !rewriter_.was_at_start(of); };
    Work work;
    for (const NodeId of : forms_.beneath(root, is_new)) {
      const Node& node = graph_[of];
      if (!is_new(of) || node.operands.empty() || node.view() || forms_.has_fill(of)) continue;
      work += work_of(graph_, of, Skew::ignored);  // the alternative is dense, so no worse
      work.cost += cost_of_a_node;
      if (node.op() != Op::sample || !forms_.has_fill(node.operands[0])) continue;
      // The mask will move down, and do this share of the work beneath it.
      const NodeId whole = node.operands[0];
      work += forms_[whole].forming /
              (matrix_size(graph_, whole).size() / matrix_size(graph_, of).size());
    }
    return work;
  }

  Rewritten best_of(const std::vector<Candidate>& candidates) const {
    Rewritten best;
    double most_saved = 0;
    for (auto [candidate, written] : candidates) {
      if (!candidate) continue;
      // A form may lack a batch that only one of its unread operands has.
      const NodeId result = WideArithmetic(graph_, 1).spread({*candidate}, node_.shape).front();
      written += work_of(graph_, id_);
      const Work work = new_work_in(result);
      const double saved = written.cost - work.cost;
      if (saved <= most_saved || work.flops > most_growth_in_flops * written.flops) continue;
      best = result;
      most_saved = saved;
    }
    return best;
  }

  Rewriter& rewriter_;
  Graph& graph_;
  Forms& forms_;
  NodeId id_;
  const Node& node_;
};

enum Readers : std::uint8_t { of_products = 1, of_reductions = 2, of_both = 3 };

template <Structure Of, Readers Taken>
Rewritten without_forming(Rewriter& rewriter, NodeId id) {
  const Node& node = rewriter.graph[id];
  const bool samples_product =
      node.op() == Op::sample && rewriter.forms()[node.operands[0]].kind == Form::Kind::product &&
      rewriter.graph.operand(node).shape == node.shape && !rewriter.needed_whole(node.operands[0]);
  const Readers reader = node.op() == Op::product || samples_product ? of_products : of_reductions;
  if (!(node.has_order() || samples_product) || node.pinned() || (Taken & reader) == 0) return {};
  ImplicitMatrices matrices(rewriter, id);
  return reader == of_products ? matrices.product(Of) : matrices.reduction(Of);
}

constexpr std::string_view in_wider_arithmetic =
    "outside as_written, where it is less work, and with the terms that may cancel in wider "
    "arithmetic";

}  // namespace

const Rule rules::distribute_product{
    "distribute-product", "a sum of sparse and low-rank terms is applied term by term",
    in_wider_arithmetic, without_forming<Structure::linear, of_products>};

const Rule rules::push_sum_through_product{
    "push-sum-through-product", "summing a factor first makes the product thin",
    in_wider_arithmetic, without_forming<Structure::linear, of_reductions>};

const Rule rules::split_fill{"split-fill",
                             "a function of sparse operands has one value where they store none",
                             in_wider_arithmetic, without_forming<Structure::fill, of_both>};

const Rule rules::expand_square{
    "expand-square", "the square of a sparse plus low-rank matrix is summed from its terms",
    in_wider_arithmetic, without_forming<Structure::square, of_both>};

}  // namespace dsl::detail
