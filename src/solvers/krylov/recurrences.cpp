// One iteration of each method with short recurrences. A column that is done, or breaks down, takes
// steps of 0.
#include <algorithm>

#include "solvers/krylov/cycle.hpp"

namespace dsl::detail {
namespace {

/// 0 where the column is not active, or the quotient is not finite.
Untyped step_length(const Untyped& active, const Untyped& above, const Untyped& below) {
  return hadamard(active, (above / below).map(Function::finite_part));
}

Untyped is_not_zero(const Untyped& a) { return a.map(Function::abs) > 0.0; }

/// Whether it is a tensor, or one function of tensors.
bool is_cheap(const Untyped& a) {
  const auto is_leaf = [](const TermPtr& term) { return term->operands.empty(); };
  return is_leaf(a.term) ||
         (a.term->operation.op == WrittenOp::map && std::ranges::all_of(a.term->operands, is_leaf));
}

}  // namespace

// Hestenes and Stiefel (1952).
RecurrenceCycle::Recurrence conjugate_gradients(const CycleSystem& system, const Untyped& active) {
  ColumnSpace& space = system.space;
  const Untyped &x = system.correction, &r = system.residual;
  const Untyped last_p = space.vectors(), last_rz = space.numbers(), last_sign = space.numbers();

  const Untyped z = system.preconditioner(r);
  // The pass that updates r takes this dot too, unless that would apply a costly preconditioner
  // twice.
  const Untyped rz = is_cheap(z) ? space.numbers() : space.dots(r, z);
  const Untyped p = z + hadamard(step_length(active, rz, last_rz), last_p);
  const Untyped q = system.matrix(p);
  const Untyped curvature = space.dots(p, q);
  // A definite operator curves one way in every direction.
  const Untyped sign = curvature.map(Function::sign);
  const Untyped alpha =
      step_length(hadamard(active, hadamard(sign, last_sign) >= 0.0), rz, curvature);
  RecurrenceCycle::Recurrence next{
      .start = {assignment(last_p, filled_like(last_p, 0)),
                assignment(last_rz, filled_like(last_rz, 1)),
                assignment(last_sign, filled_like(last_sign, 0))},
      .step = {assignment(last_p, p), assignment(last_rz, rz), assignment(last_sign, sign)},
      .correction = x + hadamard(alpha, p),
      .residual = r - hadamard(alpha, q),
      .is_sound = is_not_zero(alpha)};
  if (is_cheap(z)) {
    next.start.push_back(assignment(rz, space.dots(r, z)));
    next.step.push_back(
        assignment(rz, space.dots(next.residual, system.preconditioner(next.residual))));
  }
  return next;
}

// Van der Vorst (1992), preconditioned on the right, so that its residual is the system's own.
RecurrenceCycle::Recurrence stabilized_biconjugate_gradients(const CycleSystem& system,
                                                             const Untyped& active) {
  ColumnSpace& space = system.space;
  const Untyped &x = system.correction, &r = system.residual;
  const Untyped shadow = space.vectors(), carried = space.vectors(), weight = space.numbers();

  const Untyped rho = space.dots(shadow, r);
  const Untyped p = r + hadamard(hadamard(rho, weight), carried);
  const Untyped y = system.preconditioner(p), v = system.matrix(y);
  const Untyped shadow_of_v = space.dots(shadow, v);
  const Untyped alpha = step_length(active, rho, shadow_of_v);
  const Untyped s = r - hadamard(alpha, v);
  const Untyped z = system.preconditioner(s), t = system.matrix(z);
  const Untyped length = space.lengths(t);  // its square may be out of range
  const Untyped omega = step_length(active, space.dots(t, s) / length, length);
  const Untyped next_weight = step_length(active, active, hadamard(omega, shadow_of_v));
  return {.start = {assignment(shadow, r), assignment(carried, filled_like(carried, 0)),
                    assignment(weight, filled_like(weight, 0))},
          .step = {assignment(carried, p - hadamard(omega, v)), assignment(weight, next_weight)},
          .correction = x + hadamard(alpha, y) + hadamard(omega, z),
          .residual = s - hadamard(omega, t),
          .is_sound = hadamard(is_not_zero(alpha), is_not_zero(next_weight))};
}

}  // namespace dsl::detail
