// Loops of LAPACK calls over a batch, for whichever LAPACK the worker links. Its routines are
// column-major, so they see each matrix transposed.
#pragma once

#include <algorithm>
#include <cstddef>

#include "square_batch.hpp"

// MKL's header declares these itself.
#ifndef INTEL_MKL_VERSION
extern "C" {
void dpotrf_(const char* side, const int* n, double* a, const int* lda, int* info);
void dgetrf_(const int* m, const int* n, double* a, const int* lda, int* pivots, int* info);
void dgetri_(const int* n, double* a, const int* lda, const int* pivots, double* work,
             const int* work_size, int* info);
}
#endif

namespace bench {

/// The upper factor in column-major order is the lower one in row-major order.
inline Form upper_potrf_loop(const SquareBatch& A, Threads threads) {
  const SquareBatch L = A.blank();
  const auto factor = [=](int k, double* /*scratch*/, int* /*pivots*/) {
    int info = 0;
    const std::ptrdiff_t n = A.n;
    if (n <= largest_small_order) {  // one copy is cheaper than many short ones
      std::copy_n(A[k], A.stride(), L[k]);
    } else {
      for (std::ptrdiff_t i = 0; i < n; ++i) std::copy_n(A[k] + i * n, i + 1, L[k] + i * n);
    }
    dpotrf_("U", &A.n, L[k], &A.n, &info);
    return info;
  };
  return {describe("potrf U", threads), [=] { for_each_matrix(A.count, threads, 0, 0, factor); },
          lower_triangles_of(L)};
}

/// The lower routine can be so much faster that it pays for transposing its result.
inline Form lower_potrf_loop(const SquareBatch& A, Threads threads) {
  const SquareBatch L = A.blank();
  const auto factor = [=](int k, double* scratch, int* /*pivots*/) {
    int info = 0;
    std::copy_n(A[k], A.stride(), scratch);
    dpotrf_("L", &A.n, scratch, &A.n, &info);
    constexpr std::ptrdiff_t strip = 8;  // so few columns at a time stay in the cache
    const std::ptrdiff_t n = A.n;
    double* const out = L[k];
    for (std::ptrdiff_t first = 0; first < n; first += strip) {
      for (std::ptrdiff_t i = first; i < n; ++i) {
        for (std::ptrdiff_t j = first; j < std::min(first + strip, i + 1); ++j)
          out[i * n + j] = scratch[j * n + i];
      }
    }
    return info;
  };
  return {describe("potrf L, transposed", threads),
          [=] { for_each_matrix(A.count, threads, A.stride(), 0, factor); }, lower_triangles_of(L)};
}

inline Forms potrf_loops(const SquareBatch& A) {
  Forms forms;
  for (const Threads threads : threadings_for(A))
    forms.insert(forms.end(), {upper_potrf_loop(A, threads), lower_potrf_loop(A, threads)});
  return forms;
}

inline int best_getri_workspace(const SquareBatch& A) {
  const int query = -1;
  int pivot = 0, info = 0;
  double size = 0;
  dgetri_(&A.n, A[0], &A.n, &pivot, &size, &query, &info);
  return std::max(A.n, static_cast<int>(size));
}

/// The inverse of the transpose is the transpose of the inverse, so nothing is reordered.
inline Forms getri_loops(const SquareBatch& A) {
  const int work_size = best_getri_workspace(A);
  Forms forms;
  for (const Threads threads : threadings_for(A)) {
    const SquareBatch X = A.blank();
    const auto invert = [=](int k, double* work, int* pivots) {
      int info = 0;
      std::copy_n(A[k], A.stride(), X[k]);
      dgetrf_(&A.n, &A.n, X[k], &A.n, pivots, &info);
      if (info == 0) dgetri_(&A.n, X[k], &A.n, pivots, work, &work_size, &info);
      return info;
    };
    forms.push_back({describe("getrf, getri", threads),
                     [=] { for_each_matrix(A.count, threads, work_size, A.n, invert); },
                     contents_of(X.elements)});
  }
  return forms;
}

}  // namespace bench
