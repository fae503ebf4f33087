// Preconditioners. Each is a few tensors and an expression of them, which fuses into an iteration.
// None fails: one of a matrix that holds NaN gives NaN, and the solve says so.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "api/untyped.hpp"
#include "dsl/solvers/iterative.hpp"

namespace dsl::detail {

class ApproximateInverse {
 public:
  explicit ApproximateInverse(const Type& of_matrix) : type(of_matrix) {}
  virtual ~ApproximateInverse() = default;

  /// It, or its transpose, times the columns of `r`.
  virtual Untyped times(const Untyped& r, bool transposed) const = 0;

  virtual Index bytes() const = 0;
  virtual std::string summary() const = 0;

  const Type type;  ///< of the matrix
};

inline bool needs_entries(Preconditioner kind) {
  return kind == Preconditioner::incomplete || kind == Preconditioner::multigrid;
}

/// Throws `Error` unless `matrix` can have such a preconditioner.
void check_preconditioner(std::string_view call, const Term& matrix, Preconditioner kind);

/// The reciprocals of a diagonal, and 1 where there is none.
Untyped jacobi_scales(const Untyped& diagonal);

/// Runs `matrix`, and keeps none of its memory.
std::shared_ptr<const ApproximateInverse> approximate_inverse(const Untyped& matrix,
                                                              Preconditioner kind);

}  // namespace dsl::detail
