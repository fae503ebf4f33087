// cuDSS's objects for one batch of matrices, and the order of its calls.
#pragma once

#include <memory>

#include "runtime/cuda/driver/cudss_api.hpp"
#include "runtime/cuda/solvers/solver_matrix.hpp"
#include "runtime/solvers/sparse_factor.hpp"

namespace dsl::detail {

/// Dense operands are packed and column-major. Threads may call the `const` functions at once.
class CudssSolver {
 public:
  /// Analyses the pattern. `a` must outlive this, as must `b` and `x`, a column for each matrix.
  CudssSolver(const GpuQueue& queue, const cuda_api::Cudss& calls, FactorKind kind,
              const SolverMatrix& a, const BoundOperand& b, const BoundOperand& x);

  /// Of the values that `a` has now. It waits. False if cuDSS saw it fail, which it need not.
  bool factor();
  void solve(const BoundOperand& b, const BoundOperand& x, bool transposed) const;
  void copy_diagonals(const BoundOperand& to) const;

  Index factor_entries() const { return factor_entries_; }
  const cuda_api::dss::MemoryEstimates& memory() const { return memory_; }

 private:
  template <class Pointer>
  using Owned = std::shared_ptr<std::remove_pointer_t<Pointer>>;
  using Matrix = Owned<cuda_api::dss::Matrix>;

  template <class Pointer, class Destroy>
  Owned<Pointer> kept_until_idle(Pointer object, Destroy destroy) const;
  Matrix describe(const BoundOperand& dense) const;
  template <class T>
  void set(cuda_api::dss::Setting setting, T value) const;
  void get(cuda_api::dss::Finding finding, void* into, Index bytes) const;
  cuda_api::dss::Status execute(cuda_api::dss::Phase phase, const Matrix& b, const Matrix& x) const;

  const GpuQueue& queue_;
  const cuda_api::Cudss& calls_;
  FactorKind kind_;
  Index batch_;
  // In the order that they are made, since each may refer to those before it.
  Owned<cuda_api::dss::Handle> handle_;
  Owned<cuda_api::dss::Config> config_;
  Matrix a_, b_, x_;
  Owned<cuda_api::dss::Data> data_;
  std::int64_t factor_entries_ = 0;
  cuda_api::dss::MemoryEstimates memory_ = {};
};

}  // namespace dsl::detail
