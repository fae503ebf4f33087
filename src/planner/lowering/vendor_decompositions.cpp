#include "planner/lowering/vendor_decompositions.hpp"

#include <fmt/format.h>

#include "planner/lowering/vendor_factorizations.hpp"

namespace dsl::detail {
namespace {

/// A larger matrix fills a GPU by itself.
constexpr Index largest_batched_eigenproblem = 512;

/// The names, with `prefix` before each.
std::string routine_names(Decomposition kernel, std::string_view prefix,
                          std::string_view svd_name) {
  using enum Decomposition::Routine;
  switch (kernel.routine) {
    case qr:
      return kernel.vectors ? fmt::format("{0}geqrf+{0}orgqr", prefix)
                            : fmt::format("{}geqrf", prefix);
    case eigh: return fmt::format("{}syevd", prefix);
    case svd: return fmt::format("{}{}", prefix, svd_name);
    case det: return fmt::format("{}getrf", prefix);
  }
  __builtin_unreachable();
}

}  // namespace

void choose_decomposition_routine(const Machine& machine, Decomposition kernel, StepPlan& step) {
  const Operand& a = step.operands.front();
  const bool single = a.dtype == DType::f32, is_lu = kernel.routine == Decomposition::Routine::det;
  if (!machine.gpu()) {
    step.name = routine_names(kernel, single ? "s" : "d", "gesdd");
    step.origin = "LAPACK";
    step.why = "threads go across a batch, and inside the routine for a few large matrices";
    step.setup = {Setup::thread_workspaces, is_lu ? Setup::thread_pivots : Setup::workspace_query};
    return;
  }
  if (is_lu) return choose_gpu_factorization({Factorization::Routine::lu}, step);
  step.origin = "cuSOLVER";
  step.setup = {Setup::handle, Setup::workspace_query};
  if (kernel.routine == Decomposition::Routine::eigh && a.shape.batch > 1 &&
      a.shape.rows <= largest_batched_eigenproblem) {
    step.name = "cusolverDnXsyevBatched";
    step.why = "many small matrices share one call";
    step.setup.insert(Setup::batched_call);
    return;
  }
  step.name = routine_names(kernel, single ? "cusolverDnS" : "cusolverDnD", "gesvd");
  step.why =
      a.shape.batch == 1 ? "there is one matrix" : "the matrices share one workspace in turn";
}

}  // namespace dsl::detail
