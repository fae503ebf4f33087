#include "runtime/solvers/solver.hpp"

#include "dsl/errors.hpp"
#include "graph/ops/iterative_solves.hpp"

namespace dsl::detail {
namespace {

template <class Wanted>
const Wanted& solver_of(const BoundOperand& operand) {
  const auto* solver = dynamic_cast<const Wanted*>(operand.solver());
  if (solver == nullptr) throw Error("a solve was given a solver of another kind");
  return *solver;
}

/// Its operands are a matrix, its factor and the codes.
class SparseFactoring final : public BoundStep {
 public:
  SparseFactoring(const Queue& queue, const StepContext& context, FactorKind kind)
      : operands_(context.operands) {
    const BoundOperand& a = operands_[0];
    solver_.factor = queue.sparse_factor({kind, context.patterns[context.step.operands[0].pattern],
                                          a.dtype, a.shape.batch, context.limit});
    operands_[1].solver() = &solver_;
  }

  void run() override { solver_.factor->factor(operands_[0], operands_[2].as<int>()); }
  bool can_be_recorded() const override { return false; }
  Index workspace_bytes() const override { return solver_.factor->bytes(); }
  std::vector<std::string> details() const override { return {solver_.factor->summary()}; }

 private:
  std::span<const BoundOperand> operands_;
  DirectSolver solver_;
};

/// Its operands are a factor, B and X.
class SparseSolve final : public BoundStep {
 public:
  SparseSolve(const Queue& queue, const StepContext& context)
      : queue_(queue),
        limit_(context.limit.on(queue)),
        operands_(context.operands),
        solver_(solver_of<DirectSolver>(operands_[0])),
        transposed_(context.form<SolverCall>().transposed) {
    reserve_workspace();
  }

  void run() override {
    reserve_workspace();
    solver_.factor->solve(operands_[1], operands_[2], transposed_,
                          static_cast<std::byte*>(workspace_.get()));
  }
  bool can_be_recorded() const override { return false; }
  Index workspace_bytes() const override { return bytes_; }
  std::vector<std::string> details() const override {
    if (!solver_.is_stored) return {};
    return {solver_.factor->summary()};
  }

 private:
  /// An updated factor needs more if it was made for more threads.
  void reserve_workspace() {
    const Index bytes = solver_.factor->solve_workspace_bytes(operands_[2].shape);
    if (bytes <= bytes_) return;
    limit_.check(bytes, [] { return "the workspace of a sparse solve"; });
    workspace_ = queue_.allocate(bytes, Contents::any);
    bytes_ = bytes;
  }

  const Queue& queue_;
  MemoryLimit limit_;
  std::span<const BoundOperand> operands_;
  const DirectSolver& solver_;
  bool transposed_;
  Index bytes_ = 0;
  std::shared_ptr<void> workspace_;
};

class SparseLogdet final : public BoundStep {
 public:
  explicit SparseLogdet(const StepContext& context)
      : solver_(solver_of<DirectSolver>(context.operands[0])), result_(context.operands[1]) {}

  void run() override { solver_.factor->logdet(result_); }
  bool can_be_recorded() const override { return false; }
  std::vector<std::string> details() const override {
    if (!solver_.is_stored) return {};
    return {solver_.factor->summary()};
  }

 private:
  const DirectSolver& solver_;
  const BoundOperand& result_;
};

}  // namespace

std::unique_ptr<BoundStep> bind_solver_call(const Queue& queue, const StepContext& context) {
  using enum SolverCall::Routine;
  switch (context.form<SolverCall>().routine) {
    case cholesky: return std::make_unique<SparseFactoring>(queue, context, FactorKind::cholesky);
    case lu: return std::make_unique<SparseFactoring>(queue, context, FactorKind::lu);
    case solve: return std::make_unique<SparseSolve>(queue, context);
    case logdet: return std::make_unique<SparseLogdet>(context);
    case precondition:
      return solver_of<IterativeSolver>(context.operands[1]).bind_preconditioning(context);
    case iterate:
      return solver_of<IterativeSolver>(context.operands[IterationOperands::solver])
          .bind_iteration(context);
  }
  __builtin_unreachable();
}

}  // namespace dsl::detail
