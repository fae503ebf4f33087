// Judging a solve by its true residuals, between its cycles.
#pragma once

#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dsl/solvers/iterative.hpp"
#include "solvers/krylov/cycle.hpp"

namespace dsl::detail {

class Progress {
 public:
  Progress(Krylov method, double tolerance, const ColumnSpace& space)
      : method_(method), tolerance_(tolerance), space_(space), columns_(space.columns()) {}

  /// Starts a solve. `scales` are the lengths of the columns of b.
  void start(std::span<const double> scales);
  /// Takes the lengths of the true residuals, after the cycle that ended so, if there was one.
  void note(std::span<const double> lengths, const Cycle::Outcome& outcome);

  /// Whether some column has not converged, and still may.
  bool goes_on() const;
  /// For the next cycle.
  void set_goals(std::span<double> goals) const;

  Index iterations() const { return iterations_; }
  void report_to(ConvergenceState& state) const;
  /// Throws `ConvergenceError` unless every column has converged.
  void check(std::string_view call) const;

 private:
  enum class State : std::uint8_t { iterating, converged, not_finite, broken, stalled };

  struct Column {
    double scale = 1;
    State state = State::iterating;
    double residual = 0;  ///< relative to `scale`
    double best = std::numeric_limits<double>::infinity();
    int idle_cycles = 0;
    double margin = 1;  ///< below the tolerance, which a cycle aims for
  };

  void judge(Column& column, bool was_cut_short, bool broke) const;
  const Column& worst() const;
  std::string cause_of(State state) const;

  Krylov method_;
  double tolerance_;
  const ColumnSpace& space_;
  std::vector<Column> columns_;
  Index iterations_ = 0;
};

}  // namespace dsl::detail
