// Judging an iterative solve by its true residuals, between its cycles. The host and a GPU share
// it, so that a whole solve can run without the host.
#pragma once

namespace dsl::detail::prelude {

enum class SolveState : long { iterating, converged, not_finite, broken, stalled };

// Of one right-hand side.
struct ColumnProgress {
  SolveState state;
  double scale;     // the length of the right-hand side
  double residual;  // relative to `scale`
  double best;
  double margin;  // below the tolerance, which a cycle aims for
  long idle_cycles;
};

// All that the host reads of a solve.
struct SolveVerdict {
  double goes_on;  // 1 if some column has not converged, and still may
  double iterations_left, cycles_left;
  long worst_index;
  ColumnProgress worst;
};

struct JudgeArguments {
  long columns;
  // For each column, in the system's type.
  const void *scales, *lengths;
  const void* broken;         // not 0 if the cycle broke down
  void* goals;                // for the next cycle
  const void* was_cut_short;  // one number: not 0 if the cycle ran out of iterations or of room
  ColumnProgress* progress;
  SolveVerdict* verdict;
  double tolerance, epsilon, most_iterations;
  long is_first;         // no cycle has run yet
  long can_start_again;  // after it has broken down
};

inline bool is_finite_number(double x) { return x - x == 0; }

// NaN is the worst.
inline bool is_better_residual(double residual, double other) {
  return residual == residual && !(residual >= other);
}

inline bool is_better_column(const ColumnProgress& a, const ColumnProgress& b) {
  const bool a_is_done = a.state == SolveState::converged;
  const bool b_is_done = b.state == SolveState::converged;
  return a_is_done != b_is_done ? a_is_done : is_better_residual(a.residual, b.residual);
}

// A cycle that ended by itself thought that it was done, or broke down. Starting again from the
// true residual mends either, unless rounding or the operator is to blame.
inline void judge_cycle(ColumnProgress& column, bool was_cut_short, bool broke,
                        bool can_start_again) {
  constexpr int most_idle_cycles = 3;
  const double enough = was_cut_short ? 1 - 1e-6 : 0.5;
  column.idle_cycles = column.residual < enough * column.best ? 0 : column.idle_cycles + 1;
  if (!was_cut_short && !broke) column.margin /= 2;
  if (column.idle_cycles == most_idle_cycles || (broke && !can_start_again))
    column.state = broke ? SolveState::broken : SolveState::stalled;
}

// The length that will do for a residual that starts at 1.
inline double goal_of(const ColumnProgress& column, const JudgeArguments& args) {
  if (column.state != SolveState::iterating) return 1;
  const double goal = column.margin * args.tolerance / column.residual;
  return goal < args.epsilon ? args.epsilon : goal > 1 - args.epsilon ? 1 - args.epsilon : goal;
}

template <class T>
inline void judge_column(const JudgeArguments& args, long index) {
  const auto at = [](const void* numbers, long place) -> double {
    return static_cast<const T*>(numbers)[place];
  };
  ColumnProgress& column = args.progress[index];
  if (args.is_first) column = {SolveState::iterating, at(args.scales, index), 0, 0, 1, 0};
  const double length = at(args.lengths, index);
  column.residual = length == 0 ? 0 : length / column.scale;
  if (column.residual <= args.tolerance && is_finite_number(column.scale)) {
    column.state = SolveState::converged;
  } else if (!is_finite_number(column.residual) || !is_finite_number(column.scale)) {
    column.state = SolveState::not_finite;
  } else if (column.state == SolveState::iterating && !args.is_first) {
    judge_cycle(column, at(args.was_cut_short, 0) != 0, at(args.broken, index) != 0,
                args.can_start_again != 0);
  }
  if (args.is_first || column.residual < column.best) column.best = column.residual;
  static_cast<T*>(args.goals)[index] = static_cast<T>(goal_of(column, args));
}

// Of some of the columns.
struct Judgement {
  long worst;  // the first of those that are as bad
  long goes_on;

  void include(const Judgement& more, const ColumnProgress* progress) {
    goes_on |= more.goes_on;
    const ColumnProgress &own = progress[worst], &other = progress[more.worst];
    if (is_better_column(own, other) || (more.worst < worst && !is_better_column(other, own)))
      worst = more.worst;
  }
};

template <class T>
inline Judgement judge_columns(const JudgeArguments& args, long first, long stride) {
  Judgement all = {first, 0};
  for (long index = first; index < args.columns; index += stride) {
    judge_column<T>(args, index);
    all.include({index, args.progress[index].state == SolveState::iterating}, args.progress);
  }
  return all;
}

inline void give_verdict(const JudgeArguments& args, const Judgement& all) {
  SolveVerdict& verdict = *args.verdict;
  if (args.is_first) verdict.iterations_left = verdict.cycles_left = args.most_iterations;
  verdict.goes_on = all.goes_on && verdict.iterations_left > 0 ? 1 : 0;
  verdict.worst_index = all.worst;
  verdict.worst = args.progress[all.worst];
}

}  // namespace dsl::detail::prelude
