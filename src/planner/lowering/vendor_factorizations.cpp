#include "planner/lowering/vendor_factorizations.hpp"

#include <fmt/format.h>

#include <cmath>

namespace dsl::detail {
namespace {

using Routine = Factorization::Routine;

/// The ratio at which JAX stops batching a factorization.
bool loops_cholesky(Index n, Extent batch) { return n / batch > 128; }

/// PyTorch's bounds, which were tuned on an H100 among others.
bool loops_lu(Index n, Extent batch, DType dtype) {
  const auto order = static_cast<double>(n), count = batch.bound();
  if (dtype == DType::f32) return order * order > (batch == 2 ? 16800 : 18600) * count;
  return order * order > (batch == 2 ? 4400 : 16600) * count * std::sqrt(count);
}

/// PyTorch's bounds.
bool loops_substitution(Index n, Extent batch) { return batch <= 8 && n >= 64; }

}  // namespace

void choose_lapack(const Factorization& kernel, StepPlan& step) {
  step.why = "threads go across a batch of small matrices, and inside the routine for large ones";
  const auto use = [&](std::string_view routine, std::set<Setup> setup) {
    step.name = fmt::format("{}{}", step.operands.front().dtype == DType::f32 ? 's' : 'd', routine);
    step.origin = "LAPACK";
    step.setup = std::move(setup);
  };
  switch (kernel.routine) {
    case Routine::cholesky: return use("potrf", {});
    case Routine::lu: return use("getrf", {Setup::thread_pivots});
    case Routine::substitute: return use("trsm", {});
    case Routine::lu_solve: return use("trsm", {Setup::thread_pivots});
    case Routine::lu_inverse:
      return use("getri", {Setup::workspace_query, Setup::thread_workspaces, Setup::thread_pivots});
    case Routine::lu_logdet: return;
  }
}

void choose_gpu_factorization(const Factorization& kernel, StepPlan& step) {
  if (kernel.routine == Routine::lu_logdet) {
    step.why = "it needs only the factor's diagonal";
    return;
  }
  const DType dtype = step.operands.front().dtype;
  const char letter = dtype == DType::f32 ? 'S' : 'D';
  const Index n = step.operands.front().shape.cols;
  const Extent batch = step.operands[step.written.front()].shape.batch;
  bool batched = batch > 1;
  if (kernel.routine == Routine::cholesky) {
    batched &= !loops_cholesky(n, batch);
    step.name = batched ? fmt::format("cusolverDn{}potrfBatched", letter) : "cusolverDnXpotrf";
  } else if (kernel.routine == Routine::lu) {
    batched &= !loops_lu(n, batch, dtype);
    step.name = batched ? fmt::format("cublas{}getrfBatched", letter) : "cusolverDnXgetrf";
    step.setup.insert(Setup::pivots);
  } else {
    batched &= !loops_substitution(n, batch);
    step.name = fmt::format("cublas{}trsm{}", letter, batched ? "Batched" : "");
  }
  step.origin = step.name.starts_with("cublas") ? "cuBLAS" : "cuSOLVER";
  step.setup.insert(Setup::handle);
  if (batched) {
    step.setup.insert(Setup::pointer_arrays);
    step.why = "many small matrices share one call";
  } else {
    if (kernel.has_codes()) step.setup.insert(Setup::workspace_query);
    step.why = batch == 1 ? "there is one matrix" : "few large matrices each fill the GPU";
  }
}

}  // namespace dsl::detail
