// A schedule joined to its data, in three stages: the analysis of its patterns, its allocation, and
// here the pointers that its steps run on.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/plans/allocation.hpp"
#include "runtime/plans/failure_reports.hpp"
#include "runtime/plans/host_values.hpp"

namespace dsl::detail {

/// A schedule with its kernels, for all the sizes that solve its equations. It holds no tensor, so
/// it can be cached.
struct CompiledSchedule {
  Schedule schedule;
  std::vector<KernelPtr> kernels;  ///< for each step; null unless it has a source
};

/// One of those, at the sizes of a call.
struct Executable {
  Executable(std::shared_ptr<const CompiledSchedule> general, SymbolValues solution)
      : compiled(std::move(general)),
        values(std::move(solution)),
        procedure(procedure_with_values(compiled->schedule, values)),
        patterns(compiled->schedule.program.graph.patterns) {
    patterns.substitute(values);
  }

  /// For reports.
  Schedule schedule() const { return with_values(compiled->schedule, values); }

  std::shared_ptr<const CompiledSchedule> compiled;
  SymbolValues values;
  Procedure procedure;
  PatternTable patterns;
};

/// What one run took, for each step.
struct Profile {
  std::vector<double> seconds;
  std::vector<std::vector<std::string>> transfers;
};

// NOLINTNEXTLINE(bugprone-exception-escape): a small_vector that is moved never grows
class BoundPlan {
 public:
  /// Raises every error that does not depend on values, before anything is written.
  BoundPlan(std::shared_ptr<const Executable> executable, const Bindings& bindings,
            const Queue& queue, const MemoryLimit& limit, ArenaLender* lender = nullptr);

  void run(Profile* profile = nullptr);

  // The parts of a run, for those who record it.
  /// The host's part. It draws the host's values, but does not send them.
  void start_run();
  /// What of that concerns an `Info` or a `Convergence`.
  void start_reports() const;
  void launch(std::size_t first, std::size_t last);
  /// Waits, and throws `FactorizationError`, if that step has failed and has no `Info`.
  void check_after(std::size_t step);
  HostValues& host_values() { return host_values_; }
  const HostValues& host_values() const { return host_values_; }

  std::size_t step_count() const { return steps_.size(); }
  bool can_record(std::size_t step) const { return steps_[step]->can_be_recorded(); }
  bool is_checked_after(std::size_t step) const { return failures_.checks_after(step); }
  std::optional<std::size_t> first_step_that_needs_the_host() const;
  /// Such as "step 2 (softmax)" or "steps 1 to 3".
  std::string name_of(std::size_t first, std::size_t last) const;

  const Queue& queue() const { return queue_; }
  Schedule schedule() const { return executable_->schedule(); }
  /// By id; null for those that the plan does not use.
  std::span<const PatternPtr> patterns() const { return analysis_.patterns; }
  /// What the steps set aside for themselves, besides the arena.
  Index workspace_bytes() const { return workspace_bytes_; }
  /// Those, the arena and the new results.
  Index bytes() const { return allocation_.bytes() + workspace_bytes_; }
  const Procedure& procedure() const { return executable_->procedure; }
  /// For each step.
  std::vector<std::vector<std::string>> details() const;
  /// Hands over the new storage of an output that has no target.
  Array take_result(std::size_t output) { return std::move(allocation_.result(output)); }

 private:
  /// The memory of a number, a constant or a solver's address.
  union Cell {
    float f32;
    double f64;
    Solver* solver;
  };

  void bind_steps(const Bindings& bindings, const MemoryLimit& limit);
  std::byte* memory_of(int buffer, const Bindings& bindings);
  BoundOperand bound(const Operand& operand, std::span<std::byte*> memory) const;
  void run_watched(std::size_t step, Profile* profile);

  std::shared_ptr<const Executable> executable_;
  const Queue& queue_;
  const Steering* steering_;
  bool waits_after_each_step_;
  Index workspace_bytes_ = 0;
  Analysis analysis_;
  Allocation allocation_;
  std::vector<Cell> cells_;
  FailureReports failures_;
  HostValues host_values_;
  std::vector<const Solver*> solvers_;  ///< among the arguments
  std::vector<BoundOperand> operands_;
  ShortList<std::unique_ptr<BoundStep>> steps_;
};

}  // namespace dsl::detail
