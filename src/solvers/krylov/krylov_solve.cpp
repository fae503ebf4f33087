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
      space_(system.x, system.pretended),
      progress_(settings, space_) {
  const Untyped &scale_of_b = progress_.scale(), &last_length = progress_.length();
  const Untyped &x = system.x, residual = space_.vectors(), correction = space_.vectors();
  const auto broadcast_like = [](const Untyped& like, const Untyped& value) {
    return like.shape() == value.shape() ? value : hadamard(like.op(WrittenOp::ones_like), value);
  };
  const Untyped scale = broadcast_like(scale_of_b, space_.lengths(system.b));
  std::vector<Output> beginning = {
      assignment(scale_of_b, scale), assignment(last_length, filled_like(last_length, 0)),
      assignment(x, broadcast_like(x, where(scale > 0.0, system.guess, 0.0))),
      assignment(correction, filled_like(correction, 0))};

  // Each iteration would gather the values of a lazy transpose again.
  Untyped matrix = system.transposed ? system.matrix.t() : system.matrix;
  const bool is_distributed = space_.is_distributed();
  if (system.transposed && is_sparse_tensor(system.matrix) && !is_distributed) {
    const Array& array = system.matrix.term->array;
    const Untyped copy{
        new_tensor(matrix.type(), array.device, Contents::any, transposed_pattern(*array.pattern))};
    beginning.push_back(assignment(copy, matrix));
    matrix = copy;
  }
  begin_ = space_.plan(space_.for_seldom_work(options), std::move(beginning));

  // Near the tolerance, a residual in `float` is mostly its own rounding.
  const DType wide = is_sparse_tensor(matrix) ? DType::f64 : space_.dtype();
  const Untyped next_x = x + hadamard(last_length, correction).map(Function::finite_part);
  const Untyped image = is_distributed ? plain_product(matrix.as(wide), next_x.as(wide))
                                       : matrix.as(wide) * next_x.as(wide);
  const Untyped rest = (system.b.as(wide) - image).as(space_.dtype());
  const Untyped length = space_.lengths(rest);
  const bool is_seldom = is_sparse_tensor(matrix) && settings.method != Krylov::gmres;
  measure_ =
      space_.plan(is_seldom ? space_.for_seldom_work(options) : options,
                  std::vector{assignment(x, next_x), assignment(last_length, length),
                              assignment(residual, (rest / length).map(Function::finite_part))});

  const LinearMap times_matrix = [&](const Untyped& v) { return plain_product(matrix, v); };
  const LinearMap preconditioned = [&](const Untyped& r) {
    if (system.preconditioner) return system.preconditioner(r);
    return system.scales.term ? hadamard(system.scales, r) : r;
  };
  cycle_ = cycle_for(settings, {space_, times_matrix, preconditioned, residual, correction,
                                progress_.cycle(), options});
  if (begin_->can_be_recorded() && measure_->can_be_recorded() && cycle_->can_be_recorded())
    graph_ = {space_.queue(), [this] { iterate(); }};
}

void KrylovSolve::iterate() {
  begin_->run();
  measure_->run();
  progress_.judge_start();
  repeat_while(space_.queue(), progress_.cycles(), [this] {
    cycle_->run();
    measure_->run();
    progress_.judge_cycle();
  });
}

void KrylovSolve::run() {
  graph_.recording ? graph_.recording->replay() : iterate();
  progress_.read_verdict();
  if (settings_.convergence) return progress_.report_to(*settings_.convergence);
  progress_.check(is_adjoint_ ? "the gradient of a solve" : "solve");
}

std::vector<std::string> KrylovSolve::details() const {
  if (space_.is_distributed()) return {};
  std::vector<std::string> lines = {"each iteration: " + cycle_->iteration().steps()};
  if (graph_.recording) lines.emplace_back("one CUDA graph loops until the solve ends");
  if (!graph_.failure.empty()) lines.push_back("no CUDA graph for its loops: " + graph_.failure);
  return lines;
}

std::vector<SolvePhase> KrylovSolve::phases() const {
  return {begin_->phase("once"), measure_->phase("before and after each cycle"),
          cycle_->start().phase("as a cycle starts"),
          cycle_->iteration().phase("in each iteration")};
}

Index KrylovSolve::bytes() const {
  return space_.bytes() + begin_->bytes() + measure_->bytes() + cycle_->bytes();
}

}  // namespace dsl::detail
