#include "solvers/krylov/krylov_solve.hpp"

#include <algorithm>

#include "api/tensors/tensors.hpp"
#include "graph/sizes/shapes.hpp"
#include "runtime/patterns/pattern_algebra.hpp"
#include "solvers/plain_product.hpp"

namespace dsl::detail {
namespace {

std::unique_ptr<Cycle> cycle_for(const KrylovSettings& settings, const CycleSystem& system) {
  switch (settings.method) {
    case Krylov::cg: return std::make_unique<RecurrenceCycle>(system, conjugate_gradients);
    case Krylov::bicgstab:
      return std::make_unique<RecurrenceCycle>(system, stabilized_biconjugate_gradients);
    case Krylov::gmres: break;
  }
  return gmres_cycle(
      system, std::min({settings.restart, settings.max_iterations, system.space.shape().rows}));
}

}  // namespace

KrylovSolve::KrylovSolve(const KrylovSettings& settings, const LinearSystem& system,
                         const Options& options)
    : settings_(settings),
      is_adjoint_(system.transposed),
      space_(system.x.type().dtype, system.x.shape(), system.x.term->array.device),
      progress_(settings.method, settings.tolerance, space_),
      scale_(space_.numbers()),
      length_(space_.numbers()),
      goal_(space_.numbers()) {
  const Untyped &x = system.x, residual = space_.vectors(), correction = space_.vectors();
  const auto broadcast_like = [](const Untyped& like, const Untyped& value) {
    return like.shape() == value.shape() ? value : hadamard(like.op(WrittenOp::ones_like), value);
  };
  const Untyped scale = broadcast_like(scale_.tensor, space_.lengths(system.b));
  std::vector<Output> beginning = {
      assignment(scale_.tensor, scale), assignment(length_.tensor, filled_like(length_.tensor, 0)),
      assignment(x, broadcast_like(x, where(scale > 0.0, system.guess, 0.0))),
      assignment(correction, filled_like(correction, 0))};

  // Each iteration would gather the values of a lazy transpose again.
  Untyped matrix = system.transposed ? system.matrix.t() : system.matrix;
  if (system.transposed && is_sparse_tensor(system.matrix)) {
    const Array& array = system.matrix.term->array;
    const Untyped copy{
        new_tensor(matrix.type(), array.device, Contents::any, transposed_pattern(*array.pattern))};
    beginning.push_back(assignment(copy, matrix));
    matrix = copy;
  }
  begin_ = std::make_unique<InnerPlan>(without_compiling, std::move(beginning));

  // Near the tolerance, a residual in `float` is mostly its own rounding.
  const DType wide = is_sparse_tensor(matrix) ? DType::f64 : space_.dtype();
  const Untyped next_x = x + hadamard(length_.tensor, correction).map(Function::finite_part);
  const Untyped rest = (system.b.as(wide) - matrix.as(wide) * next_x.as(wide)).as(space_.dtype());
  const Untyped length = space_.lengths(rest);
  const bool is_seldom = is_sparse_tensor(matrix) && settings.method != Krylov::gmres;
  measure_ = std::make_unique<InnerPlan>(
      is_seldom ? without_compiling : options,
      std::vector{assignment(x, next_x), assignment(length_.tensor, length),
                  assignment(residual, (rest / length).map(Function::finite_part))});

  const LinearMap times_matrix = [&](const Untyped& v) { return plain_product(matrix, v); };
  const LinearMap preconditioned = [&](const Untyped& r) {
    if (system.preconditioner) return system.preconditioner(r);
    return system.scales.term ? hadamard(system.scales, r) : r;
  };
  cycle_ = cycle_for(settings,
                     {space_, times_matrix, preconditioned, residual, correction, goal_, options});
}

void KrylovSolve::run() {
  begin_->run();
  progress_.start(scale_.download());
  for (Cycle::Outcome outcome;;) {
    measure_->run();
    progress_.note(length_.download(), outcome);
    const Index allowed = settings_.max_iterations - progress_.iterations();
    if (!progress_.goes_on() || allowed == 0) break;
    progress_.set_goals(goal_.on_host);
    goal_.upload();
    outcome = cycle_->run(allowed);
  }
  if (settings_.convergence) return progress_.report_to(*settings_.convergence);
  progress_.check(is_adjoint_ ? "the gradient of a solve" : "solve");
}

Index KrylovSolve::bytes() const {
  return space_.bytes() + begin_->bytes() + measure_->bytes() + cycle_->bytes();
}

}  // namespace dsl::detail
