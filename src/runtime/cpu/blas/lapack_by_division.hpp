// LU and substitution with the generated kernels' arithmetic. They divide by a pivot, where LAPACK
// multiplies by its reciprocal. So equal rows cancel exactly, and a subnormal pivot, whose
// reciprocal overflows, does no harm. Large matrices are halved, which leaves most work to `gemm`.
#pragma once

#include <cmath>

#include "ir/batch_kernel.hpp"
#include "runtime/cpu/blas/blas_calls.hpp"
#include "runtime/cpu/blas/lapack_calls.hpp"

namespace dsl::detail::lapack {

/// c -= a b.
template <class T>
void subtract_product(StridedMatrix<T> a, StridedMatrix<T> b, StridedMatrix<T> c) {
  blas::gemm<T>(-1, a.for_blas(), b.for_blas(), 1, c.for_blas());
}

/// Applies the swaps of rows `first` to `last`.
template <class T>
void apply_swaps(StridedMatrix<T> a, const int* swaps, Index first, Index last) {
  for (Index i = first; i < last; ++i) swap_matrix_rows(a, i, swaps[i] - 1);
}

template <class T>
void eliminate_column(StridedMatrix<T> a, Index k, int* swaps) {
  Index best = k;
  for (Index i = k + 1; i < a.rows; ++i) {
    if (std::abs(a(i, k)) > std::abs(a(best, k)) || std::isnan(a(best, k))) best = i;
  }
  swaps[k] = static_cast<int>(best + 1);
  swap_matrix_rows(a, k, best);
  for (Index i = k + 1; i < a.rows; ++i) a(i, k) /= a(k, k);
  for (Index j = k + 1; j < a.cols; ++j) {
    for (Index i = k + 1; i < a.rows; ++i) a(i, j) = std::fma(-a(i, k), a(k, j), a(i, j));
  }
}

/// As `getrf`, for a column-major matrix with no more columns than rows.
template <class T>
void eliminate_by_division(StridedMatrix<T> a, int* swaps) {
  if (a.cols <= max_small_extent) {
    for (Index k = 0; k < a.cols; ++k) eliminate_column(a, k, swaps);
    return;
  }
  const Index half = a.cols / 2;
  const StridedMatrix<T> left = a.block(0, 0, a.rows, half),
                         top_right = a.block(0, half, half, a.cols),
                         rest = a.block(half, half, a.rows, a.cols);
  eliminate_by_division(left, swaps);
  apply_swaps(a.block(0, half, a.rows, a.cols), swaps, 0, half);
  trsm(a.block(0, 0, half, half), Half::lower, Diagonal::ones, top_right);
  subtract_product(a.block(half, 0, a.rows, half), top_right, rest);
  eliminate_by_division(rest, swaps + half);
  for (Index i = half; i < a.cols; ++i) swaps[i] += static_cast<int>(half);
  apply_swaps(left, swaps, half, a.cols);
}

/// As `trsm`, with a stored diagonal.
template <class T>
void substitute_by_division(StridedMatrix<T> a, Half half, StridedMatrix<T> x) {
  const Index n = a.rows;
  if (n == 1) {
    for (Index j = 0; j < x.cols; ++j) x(0, j) /= a(0, 0);
    return;
  }
  // The rows that are solved first, and the others.
  const Index known = n / 2, others = n - known;
  const Index first = half == Half::lower ? 0 : others, second = half == Half::lower ? known : 0;
  const StridedMatrix<T> solved = x.block(first, 0, known, x.cols),
                         rest = x.block(second, 0, others, x.cols);
  substitute_by_division(a.block(first, first, known, known), half, solved);
  subtract_product(a.block(second, first, others, known), solved, rest);
  substitute_by_division(a.block(second, second, others, others), half, rest);
}

}  // namespace dsl::detail::lapack
