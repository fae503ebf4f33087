// The LAPACK and BLAS routines that factorizations call. Every extent must fit an `int`.
#pragma once

#include <algorithm>
#include <cstddef>

#include "runtime/blas_matrix.hpp"
#include "runtime/cpu/blas/strided_matrix.hpp"

// The Fortran interface. Each ends with the lengths of its strings.
template <class T>
using PotrfCall = void(const char*, const int*, T*, const int*, int*, std::size_t);
template <class T>
using GetrfCall = void(const int*, const int*, T*, const int*, int*, int*);
template <class T>
using GetriCall = void(const int*, T*, const int*, const int*, T*, const int*, int*);
template <class T>
using TrsmCall = void(const char*, const char*, const char*, const char*, const int*, const int*,
                      const T*, const T*, const int*, T*, const int*, std::size_t, std::size_t,
                      std::size_t, std::size_t);

extern "C" {
PotrfCall<float> spotrf_;
PotrfCall<double> dpotrf_;
GetrfCall<float> sgetrf_;
GetrfCall<double> dgetrf_;
GetriCall<float> sgetri_;
GetriCall<double> dgetri_;
TrsmCall<float> strsm_;
TrsmCall<double> dtrsm_;
}

namespace dsl::detail::lapack {

/// Factors the lower triangle of a column-major matrix. Returns LAPACK's code.
template <class T>
int potrf(StridedMatrix<T> a) {
  const int n = static_cast<int>(a.rows), lda = a.leading();
  int code = 0;
  routine_for<T>(spotrf_, dpotrf_)("L", &n, a.data, &lda, &code, 1);
  return code;
}

/// Factors a column-major matrix. Row i is swapped with row `swaps[i]`, which counts from 1.
template <class T>
void getrf(StridedMatrix<T> a, int* swaps) {
  const int n = static_cast<int>(a.rows), lda = a.leading();
  int code = 0;
  routine_for<T>(sgetrf_, dgetrf_)(&n, &n, a.data, &lda, swaps, &code);
}

/// Asks how many numbers of workspace `getri` wants.
template <class T>
int getri_workspace(int n) {
  const int query = -1, no_swaps = 0;
  int code = 0;
  T no_matrix = 0, answer = 0;
  routine_for<T>(sgetri_, dgetri_)(&n, &no_matrix, &n, &no_swaps, &answer, &query, &code);
  // A large answer may be rounded down or overflow, and any length from n up is valid.
  return static_cast<int>(std::clamp<double>(answer, n, most_lapack_extent));
}

/// Turns the column-major result of `getrf` into the inverse.
template <class T>
void getri(StridedMatrix<T> a, const int* swaps, T* work, int work_length) {
  const int n = static_cast<int>(a.rows), lda = a.leading();
  int code = 0;
  routine_for<T>(sgetri_, dgetri_)(&n, a.data, &lda, swaps, work, &work_length, &code);
}

enum class Half : bool { lower, upper };
enum class Diagonal : bool { stored, ones };

/// Overwrites x with the solution for one half of a. Each is row- or column-major.
template <class T>
void trsm(StridedMatrix<T> a, Half half, Diagonal diagonal, StridedMatrix<T> x) {
  // For a row-major x, the system is solved transposed, from the right.
  const bool from_left = x.column_major(), as_stored = a.column_major();
  const StridedMatrix<T> b = x.stored();
  const int m = static_cast<int>(b.rows), n = static_cast<int>(b.cols);
  const int lda = a.stored().leading(), ldb = b.leading();
  const T one = 1;
  routine_for<T>(strsm_, dtrsm_)(
      from_left ? "L" : "R", (half == Half::lower) == as_stored ? "L" : "U",
      from_left == as_stored ? "N" : "T", diagonal == Diagonal::ones ? "U" : "N", &m, &n, &one,
      a.data, &lda, b.data, &ldb, 1, 1, 1, 1);
}

}  // namespace dsl::detail::lapack
