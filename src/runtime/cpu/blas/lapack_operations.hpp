// The operations of graph/factorizations.hpp, for one matrix.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "ir/batch_kernel.hpp"
#include "runtime/cpu/blas/lapack_by_division.hpp"
#include "runtime/cpu/blas/lapack_calls.hpp"

namespace dsl::detail::lapack {

template <class T>
inline constexpr T not_a_number = std::numeric_limits<T>::quiet_NaN();

/// The result of `lu_factor`.
template <class T>
struct LuFactor {
  LuFactor(T* data, Index n)
      : triangles(StridedMatrix<T>::packed(data, n, n)), order(data + n * n) {}

  bool failed() const { return !(order[0] >= 0); }

  /// Recovers the swaps of `getrf` by following each row through the earlier ones.
  void list_swaps(int* swaps) const {
    for (Index i = 0; i < triangles.rows; ++i) {
      auto place = static_cast<int>(order[i]);
      while (place < i) place = swaps[place] - 1;
      swaps[i] = place + 1;
    }
  }

  StridedMatrix<T> triangles;
  T* order;
};

/// Returns the code. LAPACK may take NaN for a good pivot, so the diagonal is checked too.
template <class T>
int cholesky_factor(StridedMatrix<T> a, StridedMatrix<T> factor) {
  // OpenBLAS's lower routine is so much faster than its upper that it repays two transposes.
  const bool transposes = !factor.column_major();
  const StridedMatrix<T> work = transposes ? factor.transposed() : factor;
  copy_lower_triangle(a, work);
  int code = potrf(work);
  if (transposes) move_upper_triangle_down(factor);
  const Index passed = code == 0 ? a.rows : code - 1;
  for (Index j = passed; j > 0; --j) {
    if (std::isnan(factor(j - 1, j - 1))) code = static_cast<int>(j);
  }
  if (code != 0) fill_matrix(factor, not_a_number<T>);
  return code;
}

/// Of a packed matrix; its column count if there is none.
template <class T>
Index first_column_with_nan(StridedMatrix<T> a) {
  for (Index j = 0; j < a.cols; ++j) {
    const T* column = &a(0, j);
    // Unlike a search, a sum is vectorised.
    T found = 0;
#pragma omp simd reduction(+ : found)
    for (Index i = 0; i < a.rows; ++i) found += std::isnan(column[i]) ? T{1} : T{0};
    if (found != 0) return j;
  }
  return a.cols;
}

/// Whether a pivot is so small that rounding may have kept it from being 0, or is not normal.
template <class T>
bool has_doubtful_pivot(StridedMatrix<T> lu) {
  const T rounding = 4 * static_cast<T>(lu.rows) * std::numeric_limits<T>::epsilon();
  for (Index j = 0; j < lu.cols; ++j) {
    T above = 0;
    for (Index i = 0; i < j; ++i) above += std::abs(lu(i, j));
    if (!std::isnormal(lu(j, j)) || std::abs(lu(j, j)) <= rounding * above) return true;
  }
  return false;
}

template <class T>
bool is_subnormal(T x) {
  return std::fpclassify(x) == FP_SUBNORMAL;
}

template <class T>
bool has_subnormal_pivot(StridedMatrix<T> triangle) {
  for (Index j = 0; j < triangle.cols; ++j) {
    if (is_subnormal(triangle(j, j))) return true;
  }
  return false;
}

/// Whether `getrf` chose a subnormal pivot. Some versions then leave it where it was in its column.
template <class T>
bool met_subnormal_pivot(StridedMatrix<T> lu) {
  for (Index j = 0; j < lu.cols; ++j) {
    if (!std::isnormal(lu(j, j)))
      return std::any_of(&lu(j, j), &lu(0, j) + lu.rows, is_subnormal<T>);
  }
  return false;
}

template <class T>
void solve_with_pivots(StridedMatrix<T> triangle, Half half, StridedMatrix<T> x) {
  if (has_subnormal_pivot(triangle)) return substitute_by_division(triangle, half, x);
  trsm(triangle, half, Diagonal::stored, x);
}

/// Returns the code.
template <class T>
int lu_factor(StridedMatrix<T> a, LuFactor<T> factor, int* swaps) {
  const Index n = a.rows;
  copy_matrix(a, factor.triangles);
  const Index nan_column = first_column_with_nan(factor.triangles);
  getrf(factor.triangles, swaps);
  // Whether a small matrix is singular must not depend on which path its batch size takes.
  if (n <= max_small_extent ? has_doubtful_pivot(factor.triangles)
                            : met_subnormal_pivot(factor.triangles)) {
    copy_matrix(a, factor.triangles);
    eliminate_by_division(factor.triangles, swaps);
  }
  std::iota(factor.order, factor.order + n, T{0});
  for (Index j = 0; j < n; ++j) {
    const T pivot = factor.triangles(j, j);
    if (j == nan_column || pivot == 0 || std::isnan(pivot)) {
      const bool has_nan = nan_column < n || std::isnan(pivot);
      factor.order[0] = has_nan ? not_a_number<T> : -std::numeric_limits<T>::infinity();
      return static_cast<int>(j + 1);
    }
    std::swap(factor.order[j], factor.order[swaps[j] - 1]);
  }
  return 0;
}

template <class T>
void substitute(StridedMatrix<T> factor, bool transposed, StridedMatrix<T> b, StridedMatrix<T> x) {
  copy_matrix(b, x);
  solve_with_pivots(transposed ? factor.transposed() : factor,
                    transposed ? Half::upper : Half::lower, x);
}

/// Overwrites the right-hand sides in `x`.
template <class T>
void lu_solve_in_place(StridedMatrix<T> lu, const int* swaps, StridedMatrix<T> x) {
  apply_swaps(x, swaps, 0, x.rows);
  trsm(lu, Half::lower, Diagonal::ones, x);
  solve_with_pivots(lu, Half::upper, x);
}

template <class T>
void lu_solve(LuFactor<T> factor, bool transposed, StridedMatrix<T> b, StridedMatrix<T> x,
              int* swaps) {
  if (factor.failed()) return fill_matrix(x, not_a_number<T>);
  factor.list_swaps(swaps);
  copy_matrix(b, x);
  if (!transposed) return lu_solve_in_place(factor.triangles, swaps, x);
  solve_with_pivots(factor.triangles.transposed(), Half::lower, x);
  trsm(factor.triangles.transposed(), Half::upper, Diagonal::ones, x);
  for (Index i = x.rows - 1; i >= 0; --i) swap_matrix_rows(x, i, swaps[i] - 1);
}

template <class T>
void lu_inverse(LuFactor<T> factor, StridedMatrix<T> inverse, int* swaps, T* work,
                int work_length) {
  if (factor.failed()) return fill_matrix(inverse, not_a_number<T>);
  factor.list_swaps(swaps);
  if (has_subnormal_pivot(factor.triangles)) {
    fill_matrix(inverse, T{0});
    for (Index j = 0; j < inverse.cols; ++j) inverse(j, j) = 1;
    return lu_solve_in_place(factor.triangles, swaps, inverse);
  }
  copy_matrix(factor.triangles, inverse.stored());
  getri(inverse.stored(), swaps, work, work_length);
  if (!inverse.column_major()) transpose_in_place(inverse.stored());
}

template <class T>
T lu_logdet(LuFactor<T> factor) {
  if (factor.failed()) return factor.order[0];
  double sum = 0;
  for (Index j = 0; j < factor.triangles.rows; ++j) {
    sum += std::log(std::abs(static_cast<double>(factor.triangles(j, j))));
  }
  return static_cast<T>(sum);
}

}  // namespace dsl::detail::lapack
