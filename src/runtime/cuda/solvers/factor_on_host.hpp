// The host's factorization, for operands that are on a GPU.
#pragma once

#include <memory>
#include <string>

#include "runtime/cuda/solvers/solver_kernels.hpp"

namespace dsl::detail {

/// Each call waits for the GPU, and copies its operands across.
class FactorOnHost final : public SparseFactor {
 public:
  /// The summary gives `reason` for being on the host.
  FactorOnHost(const GpuQueue& queue, const FactorRequest& request, std::string reason);

  void factor(const BoundOperand& a, int* codes) override;
  Index solve_workspace_bytes(const Shape& x) const override;
  void solve(const BoundOperand& b, const BoundOperand& x, bool transposed,
             std::byte* workspace) const override;
  void logdet(const BoundOperand& result) const override;
  Index bytes() const override { return factor_->bytes(); }
  std::string summary() const override;

 private:
  const GpuQueue& queue_;
  DType dtype_;
  Index batch_;
  std::string reason_;
  SolverKernels kernels_;
  std::unique_ptr<SparseFactor> factor_;
  std::shared_ptr<void> logdets_;  ///< on the GPU
};

}  // namespace dsl::detail
