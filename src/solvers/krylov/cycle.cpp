#include "solvers/krylov/cycle.hpp"

#include "api/tensors/tensors.hpp"

namespace dsl::detail {

Untyped ColumnSpace::tensor(Kind kind, const Shape& shape) {
  Untyped made{new_tensor({dtype_, kind, shape}, device_, Contents::any)};
  bytes_ += bytes_of(made);
  return made;
}

Untyped ColumnSpace::numbers() {
  if (columns() == 1) return scalar();
  return tensor(matrix_kind(false, shape_.batch != 1), {shape_.batch, 1, shape_.cols});
}

Untyped ColumnSpace::dots(const Untyped& a, const Untyped& b) const {
  return hadamard(a, b).op(columns() == 1 ? WrittenOp::sum : WrittenOp::col_sum);
}

Untyped ColumnSpace::lengths(const Untyped& a) const {
  return columns() == 1 ? a.op(WrittenOp::norm) : a.t().op(WrittenOp::row_norm).t();
}

RecurrenceCycle::RecurrenceCycle(const CycleSystem& system, Method method)
    : active_(system.space.numbers()), go_(system.space.scalar()), broken_(system.space.numbers()) {
  const Untyped &goal = system.goal.tensor, &broken = broken_.tensor;
  Recurrence next = method(system, active_);
  next.start.insert(next.start.end(),
                    {assignment(system.correction, filled_like(system.correction, 0)),
                     assignment(active_, goal.map(Function::less, 1.0)),
                     assignment(broken, filled_like(broken, 0))});

  const Untyped squares = system.space.dots(next.residual, next.residual);
  const Untyped wants_more = hadamard(
      active_,
      squares.map(Function::less_equal, goal.map(Function::square)).map(Function::equal, 0.0));
  // A residual that has grown so much has lost the right-hand side to rounding.
  const double hopeless = 1 / epsilon_of(system.space.dtype());
  const Untyped may_go_on =
      hadamard(next.is_sound, squares.map(Function::less, hopeless * hopeless));
  const Untyped still_active = hadamard(wants_more, may_go_on);
  next.step.insert(
      next.step.end(),
      {assignment(system.correction, next.correction), assignment(system.residual, next.residual),
       assignment(active_, still_active), assignment(broken, broken + (wants_more - still_active)),
       assignment(go_,
                  system.space.columns() == 1 ? still_active : still_active.op(WrittenOp::max))});
  start_ = std::make_unique<InnerPlan>(without_compiling, std::move(next.start));
  step_ = std::make_unique<InnerPlan>(system.options, std::move(next.step));
}

Cycle::Outcome RecurrenceCycle::run(Index most_iterations) {
  start_->run();
  Outcome outcome{.was_cut_short = true};
  for (; outcome.was_cut_short && outcome.iterations < most_iterations; ++outcome.iterations) {
    step_->run();
    outcome.was_cut_short = scalar_value(*go_.term) != 0;
  }
  outcome.broken = broken_.download();
  return outcome;
}

}  // namespace dsl::detail
