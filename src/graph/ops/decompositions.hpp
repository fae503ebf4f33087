// The core decompositions, which every backend and lowering must compute alike. The operand is a
// dense m x n matrix with any strides, and k = min(m, n).
//
//             result 0                   results 2 and 3
//   qr(A)     R, k x n, diagonal >= 0    Q, m x k
//   eigh(A)   w, n x 1, ascending        V, n x n; only the lower triangle of A is read
//   svd(A)    s, n x 1, descending       U, m x n, and V, n x n; m is at least n
//   det(A)    the determinant, 1 x 1
//
// Result 1 is an `int` for each matrix: 0, or a `prelude::DecompositionFailure`. All else is NaN
// for a matrix that fails. Results 2 and 3, the *vectors*, are computed only if one is read.
//
// Until checks are collected, results are read through `decomposed`. Gradients flow from there
// straight to the matrix if the decomposition is `checked`, and otherwise nowhere.
#pragma once

#include "graph/graph.hpp"

namespace dsl::detail {

namespace result_index {
inline constexpr int values = 0, codes = 1, vectors = 2, right_vectors = 3;
}  // namespace result_index

/// An unchecked decomposition of `a`.
NodeId decomposition_of(Graph& graph, Op op, NodeId a);

/// A result of a decomposition, checked or not.
NodeId decomposed(Graph& graph, NodeId source, int index);

/// The matrix of a checked decomposition; any other node is returned as it is.
NodeId before_decomposing(const Graph& graph, NodeId id);

/// The pseudoinverse of the matrix of a checked `svd`, or of its transpose, times `b`.
NodeId least_squares(Graph& graph, NodeId svd, NodeId b, bool transposes);

/// The cofactors of the matrix of a checked `det`, which may be singular.
NodeId cofactors(Graph& graph, NodeId det);

/// What computes a `decomposed`, a `least_squares` or a `cofactors` node, once no check is left
/// beneath it. Any other node is returned as it is.
NodeId without_decomposition_mark(Graph& graph, NodeId id);

}  // namespace dsl::detail
