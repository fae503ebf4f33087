#include "solvers/krylov/progress.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/errors.hpp"
#include "graph/ops/iterative_solves.hpp"
#include "runtime/transfers.hpp"

namespace dsl::detail {

using prelude::SolveState;

Progress::Progress(const KrylovSettings& settings, ColumnSpace& space)
    : settings_(settings),
      space_(space),
      columns_memory_(space.memory(space.columns(), sizeof(prelude::ColumnProgress))),
      verdict_memory_(space.memory(1, sizeof(prelude::SolveVerdict))),
      scale_(space.numbers()),
      length_(space.numbers()),
      cycle_{space.numbers(), space.numbers(), space.scalar(),
             &verdict_on_device()->iterations_left} {
  const Steering* steering = space.queue().steering();
  if (steering == nullptr || space.is_pretended()) return;
  for (const bool is_first : {false, true})
    gpu_judges_[is_first ? 1 : 0] = steering->bind_judge(space.dtype(), arguments(is_first));
}

prelude::JudgeArguments Progress::arguments(bool is_first) const {
  return {.columns = space_.columns(),
          .scales = scale_.term->array.data,
          .lengths = length_.term->array.data,
          .broken = cycle_.broken.term->array.data,
          .goals = cycle_.goal.term->array.data,
          .was_cut_short = cycle_.wants_more.term->array.data,
          .progress = static_cast<prelude::ColumnProgress*>(columns_memory_.get()),
          .verdict = verdict_on_device(),
          .tolerance = settings_.tolerance,
          .epsilon = epsilon_of(space_.dtype()),
          .most_iterations = as_loop_count(settings_.max_iterations),
          .is_first = is_first ? 1 : 0,
          .can_start_again = settings_.method != Krylov::cg ? 1 : 0};
}

void Progress::judge(bool is_first) const {
  if (const auto& on_gpu = gpu_judges_[is_first ? 1 : 0]) return on_gpu->run();
  const prelude::JudgeArguments all = arguments(is_first);
  with_compute_type(space_.dtype(), [&]<class T>(T) {
    prelude::give_verdict(all, prelude::judge_columns<T>(all, 0, 1));
  });
}

prelude::Loop Progress::cycles() const {
  return loop_on(&verdict_on_device()->goes_on, DType::f64, &verdict_on_device()->cycles_left);
}

void Progress::read_verdict() {
  const TransferPurpose purpose("the verdict on the solve");
  space_.queue().copy_to_host(&verdict_, verdict_on_device(), sizeof(verdict_));
}

Index Progress::iterations() const {
  return static_cast<Index>(as_loop_count(settings_.max_iterations) - verdict_.iterations_left);
}

void Progress::report_to(ConvergenceState& state) const {
  if (!state.has_report) state = {.has_report = true, .converged = true, .residual = 0};
  const prelude::ColumnProgress& column = verdict_.worst;
  state.converged = state.converged && column.state == SolveState::converged;
  state.iterations = std::max(state.iterations, iterations());
  if (prelude::is_better_residual(state.residual, column.residual))
    state.residual = column.residual;
}

std::string Progress::cause_of(SolveState state) const {
  switch (state) {
    case SolveState::not_finite: return "met NaN or an infinity";
    case SolveState::broken:
      return settings_.method == Krylov::cg
                 ? "broke down, as the operator or its preconditioner is not symmetric and definite"
                 : "broke down, as it does on a singular operator";
    case SolveState::stalled:
      return settings_.method == Krylov::gmres
                 ? "stalled, for want of a longer restart, a preconditioner or more precision"
                 : "stalled, as the operator is singular or the tolerance is finer than rounding";
    case SolveState::iterating:
    case SolveState::converged: break;
  }
  return "did not converge within max_iterations";
}

void Progress::check(std::string_view call) const {
  const prelude::ColumnProgress& column = verdict_.worst;
  if (column.state == SolveState::converged) return;
  const Shape& shape = space_.shape();
  const Index index = verdict_.worst_index;
  std::string place = shape.cols > 1 ? fmt::format(" of column {}", index % shape.cols) : "";
  if (shape.batch > 1) place += fmt::format(" of matrix {}", index / shape.cols);
  throw ConvergenceError(
      fmt::format("{}: {} {}: after {} iterations the residual{} is {:.3g}, and the tolerance "
                  "is {:g}",
                  call, name_of(settings_.method), cause_of(column.state), iterations(), place,
                  column.residual, settings_.tolerance),
      iterations(), column.residual);
}

}  // namespace dsl::detail
