// The core operations on square matrices, which every backend and lowering must compute alike.
// Operands are dense, with any strides, and a batch of 1 serves a whole batch.
//
//   cholesky(A)          L, from the lower triangle of A. Its upper triangle is 0. A matrix that
//                        fails is all NaN, and its code is the first pivot, from 1, that is not
//                        positive or is NaN.
//   lu(A)                P A = L U, by partial pivoting, as n + 1 contiguous rows of n. The first n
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
// A factor has a second result, an `int` for each matrix: its code, or 0. To the planner an LU is
// opaque: only these operations read it.
//
// The factors of sparse matrices are solvers, whose contract is in
// runtime/solvers/sparse_factor.hpp.
#pragma once

#include "graph/graph.hpp"

namespace dsl::detail {

/// The matrix that a raw factor was made from; any other node is returned as it is.
NodeId before_factoring(const Graph& graph, NodeId id);

}  // namespace dsl::detail
