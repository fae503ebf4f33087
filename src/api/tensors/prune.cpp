// `prune`, which forms no dense matrix that is 0 wherever its sparse operands store nothing.
#include <algorithm>
#include <unordered_map>

#include "api/gradients/history.hpp"
#include "api/tensors/tensors.hpp"
#include "dsl/plan.hpp"
#include "graph/ops/definition.hpp"

namespace dsl::detail {
namespace {

bool is_dense_matrix(const Term& term) {
  return !is_sparse(term.type.kind) && term.type.shape.rows > 1 && term.type.shape.cols > 1;
}

Type as_sparse(const Type& type) { return {type.dtype, Kind::sparse, type.shape}; }

/// Ones wherever an operand of the elementwise `term` stores something, given those of its dense
/// operands. Null if none does.
TermPtr stored_by_operands(const Term& term,
                           const std::unordered_map<const Term*, TermPtr>& known) {
  TermPtr ones;
  for (const TermPtr& operand : term.operands) {
    TermPtr own = is_dense_matrix(*operand) ? known.at(operand.get()) : nullptr;
    if (is_sparse(operand->type.kind))
      own = make_term({WrittenOp::ones_like}, operand->type, {operand});
    if (!own) continue;
    ones = ones ? make_term({WrittenOp::map, Function::add}, ones->type, {ones, own}) : own;
  }
  const bool changes_it = ones && (footprint_of(term.operation.op) == Footprint::transposed ||
                                   ones->type.dtype != term.type.dtype);
  return changes_it ? make_term(term.operation, as_sparse(term.type), {ones}) : ones;
}

/// A sparse term on the union of the patterns in `root`, or null unless that is an elementwise
/// function of sparse operands and broadcasts.
TermPtr union_of_patterns(const Term& root) {
  std::unordered_map<const Term*, TermPtr> known;
  for (std::vector<const Term*> pending = {&root}; !pending.empty();) {
    const Term& term = *pending.back();
    const Footprint footprint = footprint_of(term.operation.op);
    if (footprint != Footprint::copy && footprint != Footprint::elementwise &&
        footprint != Footprint::transposed)
      return nullptr;
    const auto waiting = std::ranges::find_if(term.operands, [&](const TermPtr& operand) {
      return is_dense_matrix(*operand) && !known.contains(operand.get());
    });
    if (waiting != term.operands.end()) {
      pending.push_back(waiting->get());
    } else {
      known[&term] = stored_by_operands(term, known);
      pending.pop_back();
    }
  }
  return known.at(&root);
}

/// The matrix at those positions, or null if it is not 0 at all others.
TermPtr evaluated_at(const TermPtr& matrix, const TermPtr& positions) {
  const Type& type = matrix->type;
  const TermPtr zero = make_argument(type.dtype, {.identity = new_identity()});
  const TermPtr sizes = make_term({WrittenOp::map, Function::abs}, type, {matrix});
  const TermPtr elsewhere =
      make_term({WrittenOp::map, Function::where}, type, {positions, zero, sizes});
  const std::array<Output, 2> outputs = {
      {{make_term({WrittenOp::max}, zero->type, {elsewhere}), nullptr},
       {make_term({WrittenOp::mask}, as_sparse(type), {matrix, positions}), nullptr}}};
  std::array<TermPtr, 2> results;
  evaluate_outputs({}, outputs, results);
  return scalar_value(*results[0]) == 0 ? results[1] : nullptr;
}

}  // namespace

TermPtr pruned(const TermPtr& matrix) {
  check_not_distributed("prune", *matrix);
  TermPtr values = matrix->operation.op == WrittenOp::input ? matrix : nullptr;
  if (!values && is_dense_matrix(*matrix)) {
    if (const TermPtr positions = union_of_patterns(*matrix))
      values = evaluated_at(matrix, positions);
  }
  if (!values) values = evaluate(matrix);
  TermPtr nonzeros = sparse_from_nonzeros(*values, values->array.device);
  record_selection(*nonzeros, *values);
  return nonzeros;
}

}  // namespace dsl::detail
