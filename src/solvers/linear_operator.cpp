#include "solvers/linear_operator.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "api/terms.hpp"
#include "graph/ops/definition.hpp"
#include "graph/sizes/shapes.hpp"
#include "runtime/patterns/pattern.hpp"

namespace dsl::detail {
namespace {

/// A factor of at most this many rows or columns is stored, whatever it is made from.
constexpr Index widest_thin_factor = 512;

/// The terms beneath `root`, each once and after its operands. `enters(term)` says whether to list
/// the operands of one.
template <class Enters>
std::vector<const TermPtr*> operands_first(const TermPtr& root, const Enters& enters) {
  std::vector<const TermPtr*> order;
  std::unordered_set<const Term*> seen = {root.get()};
  std::vector<std::pair<const TermPtr*, std::size_t>> path = {{&root, 0}};
  while (!path.empty()) {
    const TermPtr* term = path.back().first;
    const std::size_t next = path.back().second++;
    if (next == (*term)->operands.size() || !enters(**term)) {
      order.push_back(term);
      path.pop_back();
    } else if (const TermPtr& operand = (*term)->operands[next];
               seen.insert(operand.get()).second) {
      path.emplace_back(&operand, 0);
    }
  }
  return order;
}

Index stored_elements(const Term& leaf) {
  const PatternPtr& pattern = leaf.array.pattern;
  return pattern ? saturating_product(leaf.type.shape.batch, pattern->entries())
                 : element_count(leaf.type.shape);
}

/// Whether the planner can multiply by its result without storing that.
bool may_stay_unformed(WrittenOp op) {
  switch (footprint_of(op)) {
    case Footprint::copy: return op != WrittenOp::as_written;
    case Footprint::elementwise:
    case Footprint::transposed:
    case Footprint::row_and_column: return true;
    case Footprint::any:
    case Footprint::selection:
    case Footprint::shifted:
    case Footprint::diagonal: break;
  }
  return op == WrittenOp::softmax;
}

/// The terms that would take far more memory than what they are made from.
class UnformedTerms {
 public:
  explicit UnformedTerms(const TermPtr& matrix) {
    for (const TermPtr* each : operands_first(matrix, [](const Term&) { return true; })) {
      const Term& term = **each;
      Index largest = term.operands.empty() ? stored_elements(term) : 0;
      for (const TermPtr& operand : term.operands)
        largest = std::max(largest, largest_leaf_[operand.get()]);
      largest_leaf_[&term] = largest;
      if (!may_stay_unformed(term.operation.op)) continue;
      if (is_sparse(term.type.kind) ? holds_sparse_product(term) : is_large_and_dense(term))
        terms_.insert(&term);
    }
  }

  bool contains(const Term& term) const { return terms_.contains(&term); }

 private:
  bool is_large_and_dense(const Term& term) const {
    const Shape& shape = term.type.shape;
    const bool is_thin =
        shape.rows != shape.cols && std::min(shape.rows, shape.cols) <= widest_thin_factor;
    return !is_thin && element_count(shape) > std::max<Index>(largest_leaf_.at(&term), 1);
  }

  /// As in `A.t() * A + shift * I`. Any other function of a product needs its entries.
  bool holds_sparse_product(const Term& term) const {
    const WrittenOperation& operation = term.operation;
    const auto any_operand = [&](const auto& holds) {
      return std::ranges::any_of(term.operands, [&](const TermPtr& of) { return holds(*of); });
    };
    const bool has_unformed =
        any_operand([&](const Term& of) { return is_sparse(of.type.kind) && contains(of); });
    if (operation.op == WrittenOp::product) {
      return has_unformed ||
             !any_operand([](const Term& of) { return of.operation.op == WrittenOp::diag; });
    }
    if (!has_unformed || operation.op == WrittenOp::softmax) return false;
    if (operation.op != WrittenOp::map) return true;
    if (operation.function == Function::multiply || operation.function == Function::divide)
      return any_operand([](const Term& of) { return of.type.kind == Kind::scalar; });
    return operation.function == Function::add || operation.function == Function::subtract ||
           operation.function == Function::negate;
  }

  std::unordered_map<const Term*, Index> largest_leaf_;
  std::unordered_set<const Term*> terms_;
};

/// It reads no memory, so it is the same in any plan.
bool is_fixed(const Term& term) {
  return term.operation.op == WrittenOp::number || term.type.shape.empty();
}

}  // namespace

LinearOperator::LinearOperator(TermPtr matrix, Cut cut) : matrix_(std::move(matrix)) {
  if (cut == Cut::nowhere) {
    parts_ = {matrix_};
    return;
  }
  const UnformedTerms unformed(matrix_);
  const auto is_unformed = [&](const Term& term) { return unformed.contains(term); };
  for (const TermPtr* term : operands_first(matrix_, is_unformed)) {
    if (is_unformed(**term)) {
      formula_.push_back(term->get());
    } else if (!is_fixed(**term)) {
      parts_.push_back(*term);
    }
  }
}

Untyped LinearOperator::with_parts(std::span<const Untyped> values) const {
  std::unordered_map<const Term*, TermPtr> replaced;
  for (std::size_t index = 0; index < parts_.size(); ++index)
    replaced[parts_[index].get()] = values[index].as(parts_[index]->type.dtype).term;
  const auto replacement = [&](const TermPtr& term) {
    const auto found = replaced.find(term.get());
    return found != replaced.end() ? found->second : term;
  };
  for (const Term* term : formula_) {
    std::vector<TermPtr> operands(term->operands.size());
    std::ranges::transform(term->operands, operands.begin(), replacement);
    replaced[term] = make_term(term->operation, term->type, std::move(operands));
  }
  return {replacement(matrix_)};
}

}  // namespace dsl::detail
