#include "planner/lowering/routines.hpp"

#include "planner/lowering/vendor_decompositions.hpp"
#include "planner/lowering/vendor_factorizations.hpp"
#include "planner/lowering/vendor_products.hpp"

namespace dsl::detail {
namespace {

/// A whole warp would mostly idle on short rows.
int product_group_size(const PatternTable& patterns, const SparseBySparse& kernel,
                       const Operand& result) {
  constexpr double long_row = 64;
  if (kernel.method != SparseBySparse::Method::by_rows) return 16;
  return patterns.stats(result.pattern).entries >= long_row * result.shape.rows.bound() ? 32 : 8;
}

void choose_sparse_by_sparse(const Schedule& schedule, SparseBySparse& kernel, StepPlan& step) {
  if (!schedule.program.machine.gpu()) {
    step.why = "the pattern is found once, and each run computes only the values";
    return;
  }
  kernel.group_size =
      product_group_size(schedule.program.graph.patterns, kernel, step.operands.back());
  if (schedule.lowering == Lowering::jit) step.origin = "generated";
  step.why = kernel.all_terms
                 ? "cusparseSpGEMM finds the pattern once, and each run computes only the values"
                 : "cuSPARSE has no masked product";
}

}  // namespace

void choose_routine(const Schedule& schedule, StepPlan& step) {
  const Machine& machine = schedule.program.machine;
  if (const auto* kernel = step.kernel_if<Decomposition>())
    return choose_decomposition_routine(machine, *kernel, step);
  if (const auto* kernel = step.kernel_if<Factorization>())
    return machine.gpu() ? choose_gpu_factorization(*kernel, step) : choose_lapack(*kernel, step);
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
