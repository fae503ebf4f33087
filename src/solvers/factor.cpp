// `factor` and `update`.
#include <fmt/format.h>

#include "api/gradients/history_recorder.hpp"
#include "api/tensors/tensors.hpp"
#include "dsl/errors.hpp"
#include "dsl/solvers/direct.hpp"
#include "graph/sizes/shapes.hpp"
#include "runtime/patterns/pattern_algebra.hpp"
#include "runtime/plans/failure_reports.hpp"
#include "runtime/solvers/solver.hpp"
#include "solvers/tensors.hpp"

namespace dsl::detail {

struct FactorState {
  attr::Factoring method;
  Shape shape;  ///< of the matrix
  /// A dense factor. For a sparse one, a single element spread over the matrix's shape, whose
  /// history tells gradients what was factored.
  TermPtr tensor = nullptr;

  // Of a sparse factor. One with no elements has only the pattern.
  PatternPtr pattern = nullptr;
  TermPtr solver = nullptr;
  /// An update goes here first, so that a failure loses nothing.
  std::unique_ptr<SparseFactor> spare = nullptr;
};

namespace {

void check_same_system(const FactorState& state, const Term& matrix) {
  const Pattern &had = *state.pattern, &has = *matrix.array.pattern;
  if (had.rows() != has.rows() || had.cols() != has.cols() || !known_equal(had, has)) {
    throw IndexError(fmt::format(
        "update: the factor is of a {}x{} matrix with {} entries, and {} is {}x{} with {}, not at "
        "the same positions; make a new factor for a new pattern",
        had.rows(), had.cols(), had.entries(), name_or(matrix, "the matrix"), has.rows(),
        has.cols(), has.entries()));
  }
  if (matrix.array.device != state.tensor->array.device) {
    throw DeviceError(fmt::format("update: the factor is on {}, and {} is on {}",
                                  to_string(state.tensor->array.device),
                                  name_or(matrix, "the matrix"), to_string(matrix.array.device)));
  }
}

void factor_sparse(FactorState& state, const TermPtr& matrix) {
  if (state.shape.empty()) return;
  const Queue& queue = queue_for(matrix->array.device);
  const bool by_cholesky = state.method.by_cholesky;
  if (!state.spare) {
    state.spare =
        queue.sparse_factor({by_cholesky ? FactorKind::cholesky : FactorKind::lu, state.pattern,
                             matrix->type.dtype, state.shape.batch, MemoryLimit()});
  }
  BoundOperand values = operand_of(*matrix);
  values.layout.batch = state.shape.batch == 1 ? 0 : state.pattern->entries();
  const Index code_bytes = bytes_of_codes(state.shape.batch);
  const std::shared_ptr<void> on_device = queue.allocate(code_bytes, Contents::zeros);
  state.spare->factor(values, static_cast<int*>(on_device.get()));
  std::vector<int> codes(state.shape.batch);
  queue.copy_to_host(codes.data(), on_device.get(), code_bytes);
  check_codes(by_cholesky ? Op::sparse_cholesky : Op::sparse_lu, codes);

  std::swap(static_cast<DirectSolver&>(*state.solver->argument.solver).factor, state.spare);
  record_as_result_of(matrix, state.tensor);
}

TermPtr dense_factor(const FactorState& state, const TermPtr& matrix) {
  return apply({WrittenOp::factor, state.method}, {matrix});
}

TermPtr with_factor(WrittenOp op, const FactorState& state, std::vector<TermPtr> operands) {
  if (state.solver) operands.push_back(state.solver);
  return apply({op, state.method}, std::move(operands));
}

}  // namespace

std::shared_ptr<FactorState> new_factor(const TermPtr& matrix, attr::Factoring method) {
  const auto& [dtype, kind, shape] = matrix->type;
  const Signature signature = signature_of(*matrix);
  result_dimensions({WrittenOp::factor, method}, {&signature, 1});
  auto state = std::make_shared<FactorState>(FactorState{method, shape});
  if (!is_sparse(kind)) {
    state->tensor = with_name(*evaluate(dense_factor(*state, matrix)), "factor");
    return state;
  }

  const TermPtr values = stored(Untyped{matrix}).term;
  Array element =
      new_tensor({dtype, Kind::scalar, {}}, values->array.device, Contents::zeros)->array;
  element.layout = {};
  state->tensor = with_name(
      *make_tensor({dtype, matrix_kind(false, is_batch(kind)), shape}, std::move(element)),
      "factor");
  state->pattern = owning(values->array.pattern);
  auto solver = std::make_shared<DirectSolver>();
  solver->is_stored = true;
  state->solver = make_argument(dtype, {.identity = new_identity(), .solver = std::move(solver)});
  factor_sparse(*state, values);
  return state;
}

void update_factor(FactorState& state, const TermPtr& matrix) {
  check_not_distributed("update", *matrix);
  const Shape& shape = matrix->type.shape;
  if (state.pattern ? shape.batch != state.shape.batch : shape != state.shape) {
    const bool batched = is_batch(matrix->type.kind);
    throw ShapeError(fmt::format("update: the factor is of {}, and {} is {}",
                                 shape_text(state.shape, batched), name_or(*matrix, "the matrix"),
                                 shape_text(shape, batched)));
  }
  if (!state.pattern) return write_in_place(state.tensor, dense_factor(state, matrix));
  const TermPtr values = stored(Untyped{matrix}).term;
  check_same_system(state, *values);
  factor_sparse(state, values);
}

TermPtr write_factored_solve(const FactorState& state, const TermPtr& b) {
  return with_factor(WrittenOp::factored_solve, state, {state.tensor, b});
}

TermPtr write_factored_logdet(const FactorState& state) {
  return with_factor(WrittenOp::factored_logdet, state, {state.tensor});
}

}  // namespace dsl::detail
