// Large dense products where OpenBLAS runs kernels of half the processor's width or less, as when
// OPENBLAS_CORETYPE holds an old release back from its faulty ones.
#pragma once

#include "runtime/blas_matrix.hpp"

#if defined(__x86_64__)
namespace dsl::detail {

/// Whether the processor has AVX-512 and OpenBLAS leaves it unused. False if SPARSEFUSE_CPU_ARCH
/// names an architecture, since this library's kernels are then not to go by the processor.
bool blas_overlooks_avx512();

/// Whether c = a b is large enough to repay packing, with the rows of `a` and `c` contiguous.
template <class T>
bool suits_avx512_gemm(BlasMatrix<T> a, BlasMatrix<T> c) {
  constexpr double least_multiply_adds = 1 << 24;
  return a.col_stride == 1 && c.col_stride == 1 && c.rows >= 32 && c.cols >= 64 && a.cols >= 32 &&
         static_cast<double>(c.rows) * c.cols * a.cols >= least_multiply_adds;
}

/// c = a b, with the same bits on any number of threads. The processor must have AVX-512, the rows
/// of `a` and `c` must be contiguous, and the sums must have a term.
void avx512_gemm(BlasMatrix<float> a, BlasMatrix<float> b, BlasMatrix<float> c);
void avx512_gemm(BlasMatrix<double> a, BlasMatrix<double> b, BlasMatrix<double> c);

}  // namespace dsl::detail
#endif
