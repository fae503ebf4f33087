// Recognising large matrices that small ones define, so that they need never be formed:
//
//   sparse plus low rank   sums, scalings, transposes and products of sparse matrices, broadcasts
//                          and thin factors, such as `(S - m) / d + U * V.t()`
//   sparse plus fill       any elementwise function of sparse matrices and one kind of broadcast,
//                          which is the same wherever they store nothing, such as `exp(S - m)`
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "graph/graph.hpp"
#include "planner/cost.hpp"

namespace dsl::detail {

struct Form {
  enum class Kind : std::uint8_t {
    stored,  ///< nothing is known of it
    same,    ///< its operand, in another type or on more positions
    transpose,
    sum,      ///< or a difference
    scaling,  ///< of `scaled`: a negation, or a product, quotient or selection by `factor`
    product,
    batch_sum,
    pairwise,  ///< the elementwise product of two forms, or the square of one. If it is
               ///< sparse, they are `scaled` and `carrier`.
    fill,      ///< sparse plus fill, and not linear in its sparse operands
  };

  /// How the value off the patterns varies, if the matrix is sparse plus fill.
  enum class Fill : std::uint8_t { unknown, uniform, by_row, by_column };

  Kind kind = Kind::stored;
  Fill fill = Fill::unknown;
  NodeId scaled = 0;
  NodeId factor = 0;  ///< a scalar, a row or a column

  /// A gradient is a cotangent that functions of sparse operands multiply, divide and select, one
  /// after another. Such a node is `carrier` times a coefficient that has this fill.
  Fill fill_of_coefficient = Fill::unknown;
  NodeId carrier = 0;

  /// On the pattern of a sparse product: a dense node with the same values there, as the
  /// cotangent `(g * x.t()).mask(A * B)` has.
  std::optional<NodeId> unmasked = {};

  /// Whether it is better used by its structure than formed.
  bool implicit = false;
  double size = 0;    ///< the values that define it
  double rank = 0;    ///< of all but its sparse part; infinite if it has no such expansion
  Work forming = {};  ///< what is saved if it is never formed

  // These hold of anything in it.
  DType widest = DType::f32;
  bool has_sum = false;
  bool has_scaling = false;
  bool has_pairwise = false;
  bool has_varying_fill = false;
};

/// The form of each node of a graph.
class Forms {
 public:
  /// `readers(id)` counts a node's readers among `nodes`, which ascend.
  Forms(Graph& target, std::span<const NodeId> nodes, std::function<int(NodeId)> readers);

  const Form& operator[](NodeId id) const {
    static const Form unrecognised;
    return std::cmp_less(id, forms_.size()) ? forms_[id] : unrecognised;
  }
  bool has_fill(NodeId id) const { return (*this)[id].fill != Form::Fill::unknown; }
  /// Finds the form of a new node, whose operands have theirs.
  void recognise(NodeId id);

  /// The two forms whose elementwise product a pairwise one is.
  std::array<NodeId, 2> pair_in(NodeId id);

  /// The share of `forming` that one reader saves.
  Work saved_by_reader(NodeId id) const;

  /// The root and, in ascending order, all that lies beneath it through nodes that `opens`.
  std::vector<NodeId> beneath(NodeId root, const std::function<bool(NodeId)>& opens) const;

  Graph& graph;

 private:
  Form structure_of(NodeId id) const;
  Form structure_of_map(const Node& node) const;
  Form::Fill fill_of(const Node& node) const;
  Form::Fill fill_as_operand(NodeId id) const;
  void find_carrier(const Node& node, Form& form) const;
  std::optional<NodeId> unmasked(const Node& node);
  Form weighted_sparse_form(const Node& node) const;
  double rank_of(const Node& node, const Form& form);
  double size_as_operand(NodeId id);

  std::function<int(NodeId)> readers_;
  std::deque<Form> forms_;  ///< references to them stay valid
  std::vector<bool> counted_;
  double size_of_all_operands_ = 0;
  std::set<NodeId> all_terms_;
  double rank_of_all_terms_ = 0;
};

/// Whether the form multiplies or divides by one number, or negates.
inline bool scales_evenly(const Graph& graph, const Node& node, const Form& form) {
  return form.kind == Form::Kind::scaling && !node.is(Function::where) &&
         (node.is(Function::negate) || graph[form.factor].scalar());
}

/// A dense scalar, row or column.
inline bool is_broadcast(const Node& node) {
  return !node.sparse() && (node.shape.rows == 1 || node.shape.cols == 1);
}

}  // namespace dsl::detail
