#include "solvers/linear_operator.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "api/indices.hpp"
#include "api/tensors/shards.hpp"
#include "api/terms.hpp"
#include "dsl/ops/shapes.hpp"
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
  const Type& type = leaf.type;
  return is_sparse(type.kind) ? saturating_product(type.shape.batch,
                                                   leaf.array.shard ? leaf.array.shard->entries
                                                                    : leaf.array.pattern->entries())
                              : element_count(type.shape);
}

/// Whether the planner can multiply by its result without storing that.
bool may_stay_unformed(WrittenOp op) {
  switch (footprint_of(op)) {
    case Footprint::copy: return op != WrittenOp::as_written;
    case Footprint::elementwise:
    case Footprint::transposed:
    case Footprint::shifted:
    case Footprint::row_and_column: return true;
    case Footprint::any:
    case Footprint::selection:
    case Footprint::diagonal: break;
  }
  return op == WrittenOp::softmax || op == WrittenOp::kron || op == WrittenOp::slice;
}

/// The list of so many indices from `first` on, which as a matrix selects those rows.
Untyped selection(const Type& like, Index first, Index count, Index extent) {
  std::vector<Index> ids(count);
  std::iota(ids.begin(), ids.end(), first);
  return {pattern_term(WrittenOp::indices, like.dtype,
                       checked_within("solve", Indices(ids), extent, "rows"))};
}

/// Taking rows or columns, or stacking, as products with sparse matrices of ones. Null for any
/// other term.
TermPtr as_products(const Term& term) {
  const WrittenOp op = term.operation.op;
  if (op == WrittenOp::take_rows)
    return (Untyped{term.operands[1]} * Untyped{term.operands[0]}).term;
  if (op == WrittenOp::take_cols)
    return (Untyped{term.operands[0]} * Untyped{term.operands[1]}.t()).term;
  if (op != WrittenOp::hstack && op != WrittenOp::vstack) return nullptr;
  const auto extent = op == WrittenOp::hstack ? &Shape::cols : &Shape::rows;
  Untyped sum;
  Index first = 0;
  for (const TermPtr& operand : term.operands) {
    if (operand->type.kind == Kind::scalar) return nullptr;
    const Index count = operand->type.shape.*extent;
    const Untyped place = selection(term.type, first, count, term.type.shape.*extent);
    const Untyped placed =
        op == WrittenOp::hstack ? Untyped{operand} * place : place.t() * Untyped{operand};
    sum = sum.term ? sum + placed : placed;
    first += count;
  }
  return sum.term;
}

/// The terms that would take far more memory than what they are made from.
class UnformedTerms {
 public:
  /// Returns the same matrix, with products wherever the planner would form a large dense one to
  /// move its rows or columns.
  TermPtr add(const TermPtr& matrix) {
    std::unordered_map<const Term*, TermPtr> forms;
    for (const TermPtr* each : operands_first(matrix, [](const Term&) { return true; })) {
      TermPtr term = *each;
      std::vector<TermPtr> operands(term->operands.size());
      std::ranges::transform(term->operands, operands.begin(),
                             [&](const TermPtr& operand) { return forms[operand.get()]; });
      if (operands != term->operands) term = make_term(term->operation, term->type, operands);
      note(term);
      const bool moves_unformed =
          !is_sparse(term->type.kind) && is_large_and_dense(*term) &&
          std::ranges::any_of(operands, [&](const TermPtr& of) { return contains(*of); });
      if (const TermPtr products = moves_unformed ? as_products(*term) : nullptr) {
        const auto is_new = [&](const Term& of) { return !largest_leaf_.contains(&of); };
        for (const TermPtr* made : operands_first(products, is_new)) note(*made);
        term = products;
      }
      forms[each->get()] = term;
    }
    return forms[matrix.get()];
  }

  bool contains(const Term& term) const { return terms_.contains(&term); }

 private:
  /// After its operands.
  void note(const TermPtr& noted) {
    const Term& term = *noted_.emplace_back(noted);
    Index largest = term.operands.empty() ? stored_elements(term) : 0;
    for (const TermPtr& operand : term.operands)
      largest = std::max(largest, largest_leaf_[operand.get()]);
    largest_leaf_[&term] = largest;
    if (!may_stay_unformed(term.operation.op)) return;
    if (is_sparse(term.type.kind) ? holds_sparse_product(term) : is_large_and_dense(term))
      terms_.insert(&term);
  }

  bool is_large_and_dense(const Term& term) const {
    if (term.distribution.rows != nullptr && term.distribution.cols != nullptr) return true;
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
    if (!has_unformed || footprint_of(operation.op) == Footprint::any) return false;
    if (operation.op != WrittenOp::map) return true;
    if (operation.function == Function::multiply || operation.function == Function::divide)
      return any_operand([](const Term& of) { return of.type.kind == Kind::scalar; });
    return operation.function == Function::add || operation.function == Function::subtract ||
           operation.function == Function::negate;
  }

  std::vector<TermPtr> noted_;  ///< so that no address below is used again
  std::unordered_map<const Term*, Index> largest_leaf_;
  std::unordered_set<const Term*> terms_;
};

bool is_dense_stack(const Term& term) {
  const WrittenOp op = term.operation.op;
  return (op == WrittenOp::hstack || op == WrittenOp::vstack) && !is_sparse(term.type.kind);
}

/// So many elements down a diagonal from (i, j), taken from the blocks of a stack that hold them.
Untyped diagonal_run(const TermPtr& matrix, Index i, Index j, Index count) {
  const auto is_matrix = [](const TermPtr& of) { return of->type.kind >= Kind::matrix; };
  if (!is_dense_stack(*matrix) || !std::ranges::all_of(matrix->operands, is_matrix))
    return Untyped{matrix}.block(i, j, count, count).op(WrittenOp::diagonal);
  const bool side_by_side = matrix->operation.op == WrittenOp::hstack;
  std::vector<TermPtr> runs;
  Index start = side_by_side ? -j : -i;  // of each block, along the run
  for (const TermPtr& block : matrix->operands) {
    const Index end = start + (side_by_side ? block->type.shape.cols : block->type.shape.rows);
    const Index first = std::max<Index>(start, 0), last = std::min(end, count);
    if (first < last) {
      runs.push_back(diagonal_run(block, side_by_side ? i + first : first - start,
                                  side_by_side ? first - start : j + first, last - first)
                         .term);
    }
    start = end;
  }
  return {runs.size() == 1 ? runs.front() : write_stack(WrittenOp::vstack, std::move(runs))};
}

/// It reads no memory, so it is the same in any plan.
bool is_fixed(const Term& term) {
  return term.operation.op == WrittenOp::number || term.type.shape.empty();
}

}  // namespace

LinearOperator::LinearOperator(TermPtr matrix, Cut cut)
    : written_(std::move(matrix)), matrix_(written_) {
  if (cut == Cut::nowhere) {
    parts_ = {matrix_};
    return;
  }
  UnformedTerms unformed;
  matrix_ = unformed.add(matrix_);
  const auto is_unformed = [&](const Term& term) { return unformed.contains(term); };
  for (const TermPtr* term : operands_first(matrix_, is_unformed)) {
    if (is_unformed(**term)) {
      formula_.push_back(term->get());
    } else if (!is_fixed(**term)) {
      parts_.push_back(*term);
    }
  }
}

Untyped LinearOperator::diagonal() const {
  // The planner takes no diagonal through the products that a stack has become.
  if (matrix_ != written_ && is_dense_stack(*written_))
    return diagonal_run(written_, 0, 0, written_->type.shape.rows);
  return Untyped{matrix_}.op(WrittenOp::diagonal);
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
