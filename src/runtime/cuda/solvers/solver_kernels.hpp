// Launching the kernels of codegen/prelude/gpu_sparse_solvers.cuh.
#pragma once

#include "runtime/cuda/driver/gpu_kernel.hpp"
#include "runtime/cuda/solvers/solver_matrix.hpp"
#include "runtime/solvers/sparse_factor.hpp"

namespace dsl::detail {

/// Column-major matrices, end to end.
BoundOperand packed_matrices(void* data, DType dtype, const Shape& shape);
/// The bytes of those, rounded up so that what follows is aligned for any vendor.
Index packed_matrices_bytes(DType dtype, const Shape& shape);

/// A kernel that has an `objection` sets that `int` on the GPU to 1 if its test fails.
class SolverKernels {
 public:
  SolverKernels(const GpuQueue& queue, DType dtype);

  /// Of dense operands. A batch of 1 serves all of `to`.
  void copy(const BoundOperand& from, const BoundOperand& to) const;
  /// Tests that the values are finite.
  void gather(const BoundOperand& from, const SolverMatrix& to, int* objection = nullptr) const;

  /// Makes right-hand sides whose solution is known.
  void pose_trial(const SolverMatrix& a, const BoundOperand& b) const;
  /// Tests that the factors which gave `x` are stable, and that `a` is not nearly singular.
  void judge_trial(const SolverMatrix& a, const BoundOperand& b, const BoundOperand& x,
                   int* objection) const;

  void logdet(FactorKind kind, const BoundOperand& diagonals, const BoundOperand& result) const;

 private:
  const GpuQueue& queue_;
  KernelPtr kernel_;
  GpuEntry copy_, gather_, pose_trial_, judge_trial_, sum_logs_, sum_logs_of_squares_;
};

}  // namespace dsl::detail
