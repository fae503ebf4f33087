// The objects that steps solve with: stored factors, preconditioners and iterative methods.
#pragma once

#include <memory>
#include <span>

#include "dsl/detail/term.hpp"
#include "dsl/plan.hpp"
#include "runtime/solvers/sparse_factor.hpp"

namespace dsl::detail {

/// A value of a plan that has no elements. It is an argument, or an earlier step makes it.
class Solver {
 public:
  virtual ~Solver() = default;
  /// Called before each run of a plan that has it as an argument.
  virtual void start_run() const {}
};

/// A step reads `factor` each time that it runs, so it may be swapped for another of its pattern.
class DirectSolver final : public Solver {
 public:
  std::unique_ptr<SparseFactor> factor;
  bool is_stored = false;  ///< in a `Factor`, so that no step of a plan makes it
};

class ArenaLender;
class DistributedPlan;

/// An `iterate` whose solution is distributed.
struct DistributedSystem {
  std::vector<TermPtr> operands;  ///< tensors or their transposes, as `IterationOperands` has them
  TermPtr x;
  bool transposed = false;
  Options options;
  /// If it is only to be explained, this gives addresses in place of memory, and no plan is bound.
  ArenaLender* pretended = nullptr;
};

/// One of the plans that a distributed solve runs.
struct SolvePhase {
  std::string_view when;  ///< such as "in each iteration"
  std::span<const Output> assignments;
  Options options;
  const DistributedPlan* bound;
};

class DistributedIteration : public BoundStep {
 public:
  virtual std::vector<SolvePhase> phases() const = 0;
};

/// A method that is written in expressions, above the runtime, and so binds its own steps.
class IterativeSolver : public Solver {
 public:
  virtual std::unique_ptr<BoundStep> bind_preconditioning(const StepContext& context) const = 0;
  virtual std::unique_ptr<BoundStep> bind_iteration(const StepContext& context) const = 0;
  /// Of the settings that decide when it stops, on which ranks must agree.
  virtual std::size_t fingerprint() const = 0;
  /// Binding and running it are collective.
  virtual std::unique_ptr<DistributedIteration> bind_iteration(
      const DistributedSystem& system) const = 0;
};

std::unique_ptr<BoundStep> bind_solver_call(const Queue& queue, const StepContext& context);

}  // namespace dsl::detail
