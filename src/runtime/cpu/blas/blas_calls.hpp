// BLAS's products, for matrices that are row- or column-major.
#pragma once

#include <algorithm>
#include <cstddef>

#include "runtime/blas_matrix.hpp"

// The Fortran interface, which every BLAS has. Each ends with the lengths of its strings.
template <class T>
using GemmCall = void(const char*, const char*, const int*, const int*, const int*, const T*,
                      const T*, const int*, const T*, const int*, const T*, T*, const int*,
                      std::size_t, std::size_t);
template <class T>
using GemvCall = void(const char*, const int*, const int*, const T*, const T*, const int*, const T*,
                      const int*, const T*, T*, const int*, std::size_t);

extern "C" {
GemmCall<float> sgemm_;
GemmCall<double> dgemm_;
GemvCall<float> sgemv_;
GemvCall<double> dgemv_;
}

namespace dsl::detail::blas {

/// c = alpha a b + beta c.
template <class T>
void gemm(T alpha, BlasMatrix<T> a, BlasMatrix<T> b, T beta, BlasMatrix<T> c) {
  if (!c.column_major()) return gemm(alpha, b.transposed(), a.transposed(), beta, c.transposed());
  const int lda = a.leading(), ldb = b.leading(), ldc = c.leading();
  routine_for<T>(sgemm_, dgemm_)(a.form(), b.form(), &c.rows, &c.cols, &a.cols, &alpha, a.data,
                                 &lda, b.data, &ldb, &beta, c.data, &ldc, 1, 1);
}

/// y = a x, where y is a column or a row.
template <class T>
void gemv(BlasMatrix<T> a, BlasMatrix<T> x, BlasMatrix<T> y) {
  if (y.cols != 1) return gemv(x.transposed(), a.transposed(), y.transposed());
  // Some builds multiply the old contents by a beta of 0, which keeps a NaN.
  if (y.row_stride == 1) {
    std::fill_n(y.data, y.rows, T{0});
  } else {
    for (Index row = 0; row < y.rows; ++row) y.data[row * y.row_stride] = 0;
  }
  const BlasMatrix<T> stored = a.column_major() ? a : a.transposed();
  const T one = 1;
  const int lda = a.leading(), x_step = std::max(x.row_stride, 1);
  routine_for<T>(sgemv_, dgemv_)(a.form(), &stored.rows, &stored.cols, &one, a.data, &lda, x.data,
                                 &x_step, &one, y.data, &y.row_stride, 1);
}

}  // namespace dsl::detail::blas
