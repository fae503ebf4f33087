// The core operations on square matrices, which every backend and lowering must compute alike.
// Operands are dense, with any strides, and a batch of 1 serves a whole batch.
//
//   cholesky_factor(A)   L, from the lower triangle of A. Its upper triangle is 0. A matrix that
//                        fails is all NaN, and its code is the first pivot, from 1, that is not
//                        positive or is NaN.
//   lu_factor(A)         P A = L U, by partial pivoting, as n + 1 contiguous rows of n. The first n
//                        rows are L and U in column-major order. The last gives, for each row of
//                        P A, its row in A. A matrix's code is the first column, from 1, that holds
//                        NaN in A or whose pivot is 0 or NaN. If it has one, the first number of
//                        the last row is its `lu_logdet`, and the rest is unspecified: NaN if A
//                        holds NaN or that pivot is NaN, and otherwise -inf.
//   substitute(L, B)     X with L X = B, or L.t() X = B if `transposed`, from the lower triangle.
//   lu_solve(F, B)       X with A X = B, or A.t() X = B if `transposed`; all NaN if A failed.
//   lu_inverse(F)        the inverse of A; all NaN if A failed.
//   lu_logdet(F)         the logarithm of the absolute determinant, 1 x 1.
//
// The step of a factor also writes an `int` for each matrix: its code, or 0.
#pragma once

#include "dsl/detail/operation.hpp"

namespace dsl::detail {

constexpr bool has_codes(Op op) { return op == Op::cholesky_factor || op == Op::lu_factor; }

constexpr bool is_factorization(Op op) {
  return has_codes(op) || op == Op::substitute || op == Op::lu_solve || op == Op::lu_inverse ||
         op == Op::lu_logdet;
}

}  // namespace dsl::detail
