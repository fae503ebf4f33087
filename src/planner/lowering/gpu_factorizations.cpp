#include "planner/lowering/gpu_factorizations.hpp"

#include <fmt/format.h>

#include <cmath>

namespace dsl::detail {
namespace {

/// The ratio at which JAX stops batching a factorization.
bool loops_cholesky(Index n, Index batch) { return n / batch > 128; }

/// PyTorch's bounds, which were tuned on an H100 among others.
bool loops_lu(Index n, Index batch, DType dtype) {
  const auto order = static_cast<double>(n), count = static_cast<double>(batch);
  if (dtype == DType::f32) return order * order > (batch == 2 ? 16800 : 18600) * count;
  return order * order > (batch == 2 ? 4400 : 16600) * count * std::sqrt(count);
}

/// PyTorch's bounds.
bool loops_substitution(Index n, Index batch) { return batch <= 8 && n >= 64; }

}  // namespace

void choose_gpu_factorization(StepPlan& step) {
  const Op op = step.operation.op;
  step.routine = Routine::gpu_factorization;
  if (op == Op::lu_logdet) {
    step.name = "lu_logdet";
    step.why = "it needs only the factor's diagonal";
    return;
  }

  const DType dtype = step.operands.front().dtype;
  const char letter = dtype == DType::f32 ? 'S' : 'D';
  const bool takes_right_side = op == Op::substitute || op == Op::lu_solve;
  const Index n = step.operands.front().shape.cols,
              batch = step.operands[takes_right_side ? 2 : 1].shape.batch;
  if (op == Op::cholesky_factor) {
    step.batched_call = batch > 1 && !loops_cholesky(n, batch);
    step.name =
        step.batched_call ? fmt::format("cusolverDn{}potrfBatched", letter) : "cusolverDnXpotrf";
  } else if (op == Op::lu_factor) {
    step.batched_call = batch > 1 && !loops_lu(n, batch, dtype);
    step.name =
        step.batched_call ? fmt::format("cublas{}getrfBatched", letter) : "cusolverDnXgetrf";
  } else {
    step.batched_call = batch > 1 && !loops_substitution(n, batch);
    step.name = fmt::format("cublas{}trsm{}", letter, step.batched_call ? "Batched" : "");
  }

  if (step.batched_call) {
    step.why = "many small matrices share one call";
  } else {
    step.why = batch == 1 ? "there is one matrix" : "few large matrices each fill the GPU";
  }
}

}  // namespace dsl::detail
