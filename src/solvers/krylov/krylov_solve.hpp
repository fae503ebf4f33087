// An iterative solve on tensors that are in memory, with its plans bound.
#pragma once

#include "dsl/solvers/iterative.hpp"
#include "solvers/krylov/progress.hpp"

namespace dsl::detail {

struct LinearSystem {
  Untyped matrix;  ///< an expression
  bool transposed = false;
  Untyped b, guess, x;
  // At most one of these is set.
  Untyped scales = {};  ///< of Jacobi's preconditioner
  LinearMap preconditioner = {};
  ArenaLender* pretended = nullptr;  ///< see `DistributedSystem`
};

class KrylovSolve {
 public:
  /// The settings must have no defaults left in them, and must outlive it.
  KrylovSolve(const KrylovSettings& settings, const LinearSystem& system, const Options& options);

  /// Reports to the settings' handle, or else throws `ConvergenceError` if it fails.
  void run();

  Index bytes() const;
  std::vector<std::string> details() const;
  /// Of a distributed one.
  std::vector<SolvePhase> phases() const;

 private:
  void iterate();

  const KrylovSettings& settings_;
  bool is_adjoint_;
  ColumnSpace space_;
  Progress progress_;
  std::unique_ptr<InnerPlan> begin_, measure_;
  std::unique_ptr<Cycle> cycle_;
  RecordingAttempt graph_;
};

}  // namespace dsl::detail
