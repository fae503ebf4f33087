// The operands of an iterative solve.
//
// Its solver holds the operator as an expression of *parts*, such as K and U in `K + U * U.t()`.
// The plan around the solve computes the parts, and the solver's own plan applies the operator.
// The operator is an operand too, for its gradient, and is dropped once that has been taken.
#pragma once

#include <cstddef>
#include <string_view>

#include "dsl/detail/operation.hpp"

namespace dsl::detail {

constexpr std::string_view name_of(Krylov method) {
  switch (method) {
    case Krylov::cg: return "cg";
    case Krylov::bicgstab: return "bicgstab";
    case Krylov::gmres: break;
  }
  return "gmres";
}

/// Of `iterate`. The written `iterative_solve` has the operator before these.
struct IterationOperands {
  static constexpr std::size_t right_side = 0, solver = 1, guess = 2;
  /// A `precondition`, or else what a residual is multiplied by elementwise.
  static constexpr std::size_t preconditioner = 3;
  static constexpr std::size_t first_part = 4;
};

}  // namespace dsl::detail
