#include "planner/lowering/routines.hpp"

#include "planner/lowering/vendor_decompositions.hpp"
#include "planner/lowering/vendor_factorizations.hpp"
#include "planner/lowering/vendor_products.hpp"

namespace dsl::detail {
namespace {

void choose_sparse_by_sparse(const Schedule& schedule, SparseBySparse& kernel, StepPlan& step) {
  step.why = "the pattern is found once, and each run computes only the values";
  if (!schedule.program.machine.gpu()) return;
  if (schedule.lowering == Lowering::jit) step.origin = "generated";
  if (schedule.asked == Lowering::library) offer_to_cusparse_spgemm(schedule, kernel, step);
}

void choose_solver(const Schedule& schedule, SolverCall& call, StepPlan& step) {
  call.lowering = schedule.asked;
  call.runs_once = schedule.program.use == Use::once;
  switch (call.routine) {
    case SolverCall::Routine::cholesky:
    case SolverCall::Routine::lu:
      step.setup = {Setup::analysis};
      step.why = schedule.program.machine.gpu()
                     ? "cuDSS factors it, or the host does if that is not installed"
                     : "the pattern is ordered and analysed once, and each run factors the values";
      break;
    case SolverCall::Routine::solve:
    case SolverCall::Routine::logdet: step.why = "it runs where the factor is"; break;
    case SolverCall::Routine::precondition:
      step.why = "it depends on the values, so each run makes it again, on the host";
      break;
    case SolverCall::Routine::iterate:
      step.setup = {Setup::iteration_plan};
      step.why = "it applies the operator in a plan of its own, which is rewritten and fused";
      break;
  }
}

void choose_substitution(const Machine& machine, StepPlan& step) {
  step.why = "each unknown waits for those before it";
  if (!machine.gpu()) return;
  step.origin = "cuSPARSE";
  step.setup = {Setup::handle, Setup::descriptors, Setup::workspace_query, Setup::analysis};
}

}  // namespace

void choose_routine(const Schedule& schedule, StepPlan& step) {
  const Machine& machine = schedule.program.machine;
  if (const auto* kernel = step.kernel_if<Decomposition>())
    return choose_decomposition_routine(machine, *kernel, step);
  if (const auto* kernel = step.kernel_if<Factorization>())
    return machine.gpu() ? choose_gpu_factorization(*kernel, step) : choose_lapack(*kernel, step);
  if (auto* call = std::get_if<SolverCall>(&step.kernel))
    return choose_solver(schedule, *call, step);
  if (step.kernel_if<SparseSubstitution>() != nullptr) return choose_substitution(machine, step);
  // Only the CPU chooses among the terms of a sparse product a row at a time.
  if (const auto* kernel = step.kernel_if<built_in::SemiringProduct>();
      kernel != nullptr && step.operands[1].pattern != no_pattern &&
      !(machine.gpu() && kernel->chooses))
    step.kernel = SparseBySparse{.semiring = *kernel};
  if (auto* kernel = std::get_if<SparseBySparse>(&step.kernel))
    return choose_sparse_by_sparse(schedule, *kernel, step);
  if (step.kernel_if<ScatteredProduct>() != nullptr) {
    step.why = "it reads the pattern as it is stored";
    return;
  }

  const bool gives_dense_product =
      step.kernel_if<built_in::Product>() != nullptr && step.operands.back().pattern == no_pattern;
  if (gives_dense_product && step.operands.front().pattern == no_pattern)
    return choose_dense_product(machine, step);
  if (machine.gpu() && (gives_dense_product || step.kernel_if<built_in::SampledDots>() != nullptr))
    return choose_gpu_sparse_product(schedule, step);
  step.why = schedule.lowering == Lowering::jit ? "no sweep does this operation"
                                                : "no library routine does this operation";
}

}  // namespace dsl::detail
