#include "solvers/krylov/cycle.hpp"

#include "api/tensors/shards.hpp"
#include "api/tensors/tensors.hpp"
#include "graph/sizes/layouts.hpp"
#include "graph/sizes/shapes.hpp"

namespace dsl::detail {

Options ColumnSpace::for_seldom_work(const Options& of_iterations) const {
  constexpr Index compiling_pays_from_elements = 1 << 19;
  return element_count(shape()) < compiling_pays_from_elements ? without_compiling : of_iterations;
}

std::shared_ptr<void> ColumnSpace::memory(Index count, Index size) {
  bytes_ += count * size;
  return is_pretended() ? pretended_->lend(count * size)
                        : queue().allocate(count * size, Contents::any);
}

Untyped ColumnSpace::tensor(Kind kind, const Shape& shape) {
  if (is_pretended()) {
    const std::shared_ptr<void> block = memory(element_count(shape), size_of(dtype()));
    return {
        make_tensor({dtype(), kind, shape}, {block, static_cast<std::byte*>(block.get()),
                                             row_major(shape), nullptr, x_.term->array.device})};
  }
  Untyped made{new_tensor({dtype(), kind, shape}, x_.term->array.device, Contents::any)};
  bytes_ += bytes_of(made);
  return made;
}

Untyped ColumnSpace::vectors() {
  if (!is_distributed()) return tensor(x_.type().kind, shape());
  const Shape own = x_.term->array.shard->stored_shape(shape());
  return {distributed_like(*x_.term, *tensor(x_.type().kind, own).term)};
}

Untyped ColumnSpace::numbers() {
  if (columns() == 1) return scalar();
  return tensor(matrix_kind(false, shape().batch != 1), {shape().batch, 1, shape().cols});
}

Untyped ColumnSpace::dots(const Untyped& a, const Untyped& b) const {
  return hadamard(a, b).op(columns() == 1 ? WrittenOp::sum : WrittenOp::col_sum);
}

Untyped ColumnSpace::lengths(const Untyped& a) const {
  return columns() == 1 ? a.op(WrittenOp::norm) : a.t().op(WrittenOp::row_norm).t();
}

RecurrenceCycle::RecurrenceCycle(const CycleSystem& system, Method method)
    : queue_(system.space.queue()),
      iterations_(loop_on(system.state.wants_more.term->array.data, system.space.dtype(),
                          system.state.iterations_left)),
      active_(system.space.numbers()) {
  const Untyped &goal = system.state.goal, &broken = system.state.broken,
                &go = system.state.wants_more;
  Recurrence next = method(system, active_);
  next.start.insert(
      next.start.end(),
      {assignment(system.correction, filled_like(system.correction, 0)),
       assignment(active_, goal.map(Function::less, 1.0)),
       assignment(broken, filled_like(broken, 0)), assignment(go, filled_like(go, 1))});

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
       assignment(go,
                  system.space.columns() == 1 ? still_active : still_active.op(WrittenOp::max))});
  start_ = system.space.plan(system.space.for_seldom_work(system.options), std::move(next.start));
  step_ = system.space.plan(system.options, std::move(next.step));
}

void RecurrenceCycle::run() {
  start_->run();
  repeat_while(queue_, iterations_, [this] { step_->run(); });
}

}  // namespace dsl::detail
