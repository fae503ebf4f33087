// What a direct solver for sparse matrices provides, on any device.
#pragma once

#include <memory>
#include <string>

#include "runtime/backend.hpp"

namespace dsl::detail {

enum class FactorKind : std::uint8_t {
  cholesky,  ///< it reads the lower triangle, and ignores the rest, even NaN
  lu,
};

struct FactorRequest {
  FactorKind kind = FactorKind::lu;
  PatternPtr pattern;  ///< square, with at least one row
  DType dtype = DType::f64;
  Index batch = 1;
  MemoryLimit limit;
};

/// The factors of a batch of matrices with one pattern, which is analysed when this is made.
/// Operands are in the device's memory. Sparse ones have contiguous values, and dense ones any
/// strides.
class SparseFactor {
 public:
  virtual ~SparseFactor() = default;

  /// Leaves a code for each matrix in the device's memory: 0, or else a row, from 1, at which it
  /// proved singular or not positive definite, or holds NaN.
  virtual void factor(const BoundOperand& a, int* codes) = 0;

  /// The device's memory that `solve` needs for a result of this shape.
  virtual Index solve_workspace_bytes(const Shape& x) const = 0;
  /// X with A X = B, or A.t() X = B; all NaN for a matrix that failed. A batch of 1, of either,
  /// serves all of X. Threads may call it at once, each with its own workspace.
  virtual void solve(const BoundOperand& b, const BoundOperand& x, bool transposed,
                     std::byte* workspace) const = 0;

  /// The logarithm of each absolute determinant. It is NaN for a failed Cholesky factor or a matrix
  /// that holds NaN, and -inf for a singular LU.
  virtual void logdet(const BoundOperand& result) const = 0;

  virtual Index bytes() const = 0;
  /// For reports: where and how it factors, the ordering, and the size of the factor.
  virtual std::string summary() const = 0;
};

/// Throws `MemoryError`, before it allocates the factor, if that would pass the limit.
std::unique_ptr<SparseFactor> host_sparse_factor(const FactorRequest& request);

/// Of a Cholesky factor on the host.
struct FactorCost {
  double entries = 0, flops = 0;
};
FactorCost cholesky_cost(const PatternPtr& pattern);

}  // namespace dsl::detail
