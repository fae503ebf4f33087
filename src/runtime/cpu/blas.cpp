#include "runtime/cpu/blas.hpp"

#include <algorithm>

#include "runtime/blas_matrix.hpp"
#include "runtime/cpu/blas_threads.hpp"
#include "runtime/parallel.hpp"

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

namespace dsl::detail {
namespace {

template <class T, GemmCall<T>* Gemm>
void call_gemm(BlasMatrix<T> a, BlasMatrix<T> b, BlasMatrix<T> c) {
  if (!c.column_major()) return call_gemm<T, Gemm>(b.transposed(), a.transposed(), c.transposed());
  const T one = 1, zero = 0;
  const int lda = a.leading(), ldb = b.leading(), ldc = c.leading();
  Gemm(a.form(), b.form(), &c.rows, &c.cols, &a.cols, &one, a.data, &lda, b.data, &ldb, &zero,
       c.data, &ldc, 1, 1);
}

template <class T, GemvCall<T>* Gemv>
void call_gemv(BlasMatrix<T> a, BlasMatrix<T> x, BlasMatrix<T> y) {
  if (y.cols != 1) return call_gemv<T, Gemv>(x.transposed(), a.transposed(), y.transposed());
  // Some builds multiply the old contents by a beta of 0, which keeps a NaN.
  for (Index row = 0; row < y.rows; ++row) y.data[row * y.row_stride] = 0;
  const BlasMatrix<T> stored = a.column_major() ? a : a.transposed();
  const T one = 1;
  const int lda = a.leading(), x_step = std::max(x.row_stride, 1);
  Gemv(a.form(), &stored.rows, &stored.cols, &one, a.data, &lda, x.data, &x_step, &one, y.data,
       &y.row_stride, 1);
}

template <class T, void (*Call)(BlasMatrix<T>, BlasMatrix<T>, BlasMatrix<T>)>
void multiply_batch(const Operation& /*operation*/, Operands operands) {
  const auto multiply = [&](Index first, Index last) {
    for (Index batch = first; batch < last; ++batch) {
      Call(BlasMatrix<T>::of(operands[0], batch), BlasMatrix<T>::of(operands[1], batch),
           BlasMatrix<T>::of(operands[2], batch));
    }
  };
  const Shape& shape = operands[2].shape;
  const double terms =
      static_cast<double>(shape.rows * shape.cols) * static_cast<double>(operands[0].shape.cols);
  if (terms < blas_threads_from_terms) {
    return parallel_for(shape.batch, terms * static_cast<double>(shape.batch) / 8,
                        [&](Index first, Index last) {
                          const BlasThreads one(1);
                          multiply(first, last);
                        });
  }
  const BlasTurn turn;
  multiply(0, shape.batch);
}

}  // namespace

BuiltIn blas_for(Routine routine, DType dtype) {
  if (routine == Routine::gemm) {
    return dtype == DType::f32 ? multiply_batch<float, call_gemm<float, sgemm_>>
                               : multiply_batch<double, call_gemm<double, dgemm_>>;
  }
  return dtype == DType::f32 ? multiply_batch<float, call_gemv<float, sgemv_>>
                             : multiply_batch<double, call_gemv<double, dgemv_>>;
}

}  // namespace dsl::detail
