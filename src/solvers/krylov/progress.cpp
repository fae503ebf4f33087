#include "solvers/krylov/progress.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "dsl/errors.hpp"
#include "graph/ops/iterative_solves.hpp"

namespace dsl::detail {
namespace {

constexpr int most_idle_cycles = 3;

/// NaN is the worst.
bool is_better(double residual, double other) {
  return !std::isnan(residual) && !(residual >= other);
}

}  // namespace

void Progress::start(std::span<const double> scales) {
  iterations_ = 0;
  std::ranges::transform(scales, columns_.begin(), [](double scale) { return Column{scale}; });
}

void Progress::note(std::span<const double> lengths, const Cycle::Outcome& outcome) {
  iterations_ += outcome.iterations;
  for (std::size_t index = 0; index < columns_.size(); ++index) {
    Column& column = columns_[index];
    column.residual = lengths[index] == 0 ? 0 : lengths[index] / column.scale;
    if (column.residual <= tolerance_ && std::isfinite(column.scale)) {
      column.state = State::converged;
    } else if (!std::isfinite(column.residual) || !std::isfinite(column.scale)) {
      column.state = State::not_finite;
    } else if (column.state == State::iterating && outcome.iterations > 0) {
      judge(column, outcome.was_cut_short, outcome.broken[index] != 0);
    }
    column.best = std::min(column.best, column.residual);
  }
}

// A cycle that ended by itself thought that it was done, or broke down. Starting again from the
// true residual mends either, unless rounding or the operator is to blame.
void Progress::judge(Column& column, bool was_cut_short, bool broke) const {
  const double enough = was_cut_short ? 1 - 1e-6 : 0.5;
  column.idle_cycles = column.residual < enough * column.best ? 0 : column.idle_cycles + 1;
  if (!was_cut_short && !broke) column.margin /= 2;
  if (column.idle_cycles == most_idle_cycles || (broke && method_ == Krylov::cg))
    column.state = broke ? State::broken : State::stalled;
}

bool Progress::goes_on() const {
  return std::ranges::count(columns_, State::iterating, &Column::state) > 0;
}

void Progress::set_goals(std::span<double> goals) const {
  const double epsilon = epsilon_of(space_.dtype());
  std::ranges::transform(columns_, goals.begin(), [&](const Column& column) {
    if (column.state != State::iterating) return 1.0;
    return std::clamp(column.margin * tolerance_ / column.residual, epsilon, 1 - epsilon);
  });
}

const Progress::Column& Progress::worst() const {
  return *std::ranges::max_element(columns_, [](const Column& a, const Column& b) {
    const bool a_is_done = a.state == State::converged, b_is_done = b.state == State::converged;
    return a_is_done != b_is_done ? a_is_done : is_better(a.residual, b.residual);
  });
}

void Progress::report_to(ConvergenceState& state) const {
  if (!state.has_report) state = {.has_report = true, .converged = true, .residual = 0};
  const Column& column = worst();
  state.converged = state.converged && column.state == State::converged;
  state.iterations = std::max(state.iterations, iterations_);
  if (is_better(state.residual, column.residual)) state.residual = column.residual;
}

std::string Progress::cause_of(State state) const {
  switch (state) {
    case State::not_finite: return "met NaN or an infinity";
    case State::broken:
      return method_ == Krylov::cg
                 ? "broke down, as the operator or its preconditioner is not symmetric and definite"
                 : "broke down, as it does on a singular operator";
    case State::stalled:
      return method_ == Krylov::gmres
                 ? "stalled, for want of a longer restart, a preconditioner or more precision"
                 : "stalled, as the operator is singular or the tolerance is finer than rounding";
    case State::iterating:
    case State::converged: break;
  }
  return "did not converge within max_iterations";
}

void Progress::check(std::string_view call) const {
  const Column& column = worst();
  if (column.state == State::converged) return;
  const Shape& shape = space_.shape();
  const Index index = &column - columns_.data();
  std::string place = shape.cols > 1 ? fmt::format(" of column {}", index % shape.cols) : "";
  if (shape.batch > 1) place += fmt::format(" of matrix {}", index / shape.cols);
  throw ConvergenceError(
      fmt::format("{}: {} {}: after {} iterations the residual{} is {:.3g}, and the tolerance "
                  "is {:g}",
                  call, name_of(method_), cause_of(column.state), iterations_, place,
                  column.residual, tolerance_),
      iterations_, column.residual);
}

}  // namespace dsl::detail
