// How far a solve has come. It is judged where the solve runs, and the host reads only the verdict.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "dsl/solvers/iterative.hpp"
#include "solvers/krylov/cycle.hpp"

namespace dsl::detail {

class Progress {
 public:
  Progress(const KrylovSettings& settings, ColumnSpace& space);

  // Each takes the lengths of the true residuals, and sets the goals of the next cycle.
  void judge_start() const { judge(true); }
  void judge_cycle() const { judge(false); }
  /// Goes on while some column has not converged, and still may.
  prelude::Loop cycles() const;

  /// Waits for the device. The rest report what this has read.
  void read_verdict();
  void report_to(ConvergenceState& state) const;
  /// Throws `ConvergenceError` unless every column has converged.
  void check(std::string_view call) const;

  // Of each column: the length of b, and that of the residual.
  const Untyped& scale() const { return scale_; }
  const Untyped& length() const { return length_; }
  const CycleState& cycle() const { return cycle_; }

 private:
  prelude::SolveVerdict* verdict_on_device() const {
    return static_cast<prelude::SolveVerdict*>(verdict_memory_.get());
  }
  prelude::JudgeArguments arguments(bool is_first) const;
  void judge(bool is_first) const;
  Index iterations() const;
  std::string cause_of(prelude::SolveState state) const;

  const KrylovSettings& settings_;
  const ColumnSpace& space_;
  std::shared_ptr<void> columns_memory_, verdict_memory_;
  Untyped scale_, length_;
  CycleState cycle_;
  std::array<std::unique_ptr<BoundStep>, 2> gpu_judges_;  ///< by `is_first`
  prelude::SolveVerdict verdict_ = {};
};

}  // namespace dsl::detail
