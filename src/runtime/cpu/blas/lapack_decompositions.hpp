// The operations of graph/ops/decompositions.hpp, for one matrix at a time.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "codegen/prelude/decompositions/decomposition_codes.hpp"
#include "codegen/prelude/decompositions/wide_product.hpp"
#include "dsl/errors.hpp"
#include "ir/library_kernels.hpp"
#include "runtime/cpu/blas/lapack_decomposition_calls.hpp"
#include "runtime/cpu/blas/lapack_operations.hpp"

namespace dsl::detail::lapack {

template <class T>
struct DecomposedMatrices {
  StridedMatrix<T> values, vectors, right_vectors;
};

/// Making one asks LAPACK for the size of its workspace. Throws `ShapeError` if an `int` cannot
/// count that.
template <class T>
class Decomposer {
  using Matrix = StridedMatrix<T>;
  using Routine = Decomposition::Routine;

 public:
  Decomposer(Decomposition kernel, Index rows, Index cols)
      : kernel_(kernel),
        m_(counted(static_cast<double>(rows))),
        n_(counted(static_cast<double>(cols))),
        k_(std::min(m_, n_)) {
    const double k = k_;
    switch (kernel.routine) {
      case Routine::qr: ask_for_work(n_); break;
      case Routine::eigh:
        integers_ = kernel.vectors ? counted(3 + 5 * k) : 1;
        ask_for_work(kernel.vectors ? 1 + 6 * k + 2 * k * k : 1 + 2 * k);
        break;
      case Routine::svd:
        integers_ = counted(8 * k);
        factors_ = kernel.vectors ? (Index{m_} + n_) * n_ : 0;
        ask_for_work(kernel.vectors ? 7 * k + 4 * k * k : 10 * k);
        break;
      case Routine::det: integers_ = n_; factors_ = (Index{n_} + 1) * n_;
    }
  }

  /// How many of each `decompose` needs.
  Index numbers() const { return Index{m_} * n_ + k_ + factors_ + work_length_; }
  Index integers() const { return integers_; }

  /// Returns the code. The results are unspecified unless that is 0.
  int decompose(Matrix a, const DecomposedMatrices<T>& to, T* numbers, int* integers) const {
    T* const values = numbers + Index{m_} * n_;
    const Workspace at{Matrix::packed(numbers, m_, n_), values,       values + k_,
                       values + k_ + factors_,          work_length_, integers};
    if (kernel_.routine == Routine::eigh) {
      copy_lower_triangle(a, at.a);
    } else {
      copy_matrix(a, at.a);
    }
    if (!is_finite(at.a)) return prelude::not_finite;
    switch (kernel_.routine) {
      case Routine::qr: return qr(at, to);
      case Routine::eigh: return eigh(at, to);
      case Routine::svd: return svd(at, to);
      case Routine::det: to.values(0, 0) = determinant(at);
    }
    return 0;
  }

 private:
  struct Workspace {
    Matrix a;
    T *values, *factors, *work;
    int work_length;
    int* integers;
  };

  static int counted(double count) {
    if (count > static_cast<double>(most_lapack_extent)) {
      throw ShapeError(
          fmt::format("a decomposition needs to count {} numbers, which is above "
                      "LAPACK's limit of {}",
                      count, most_lapack_extent));
    }
    return static_cast<int>(count);
  }

  /// An answer in `float` may have been rounded down, and a large one may have overflowed.
  void ask_for_work(double least) {
    work_length_ = counted(least);
    T unused = 0, answer = 0;
    int unused_integer = 0;
    const Workspace query{{&unused, m_, n_, 1, m_}, &unused, &unused, &answer, -1, &unused_integer};
    const auto note_answer = [&] {
      const double rounded_up = std::ceil(answer * (1.0 + std::numeric_limits<T>::epsilon()));
      work_length_ = static_cast<int>(
          std::clamp<double>(rounded_up, work_length_, static_cast<double>(most_lapack_extent)));
    };
    if (kernel_.routine == Routine::eigh) {
      syevd(query);
    } else if (kernel_.routine == Routine::svd) {
      gesdd(query, &unused);
    } else {
      geqrf(query);
      note_answer();
      orgqr(query);
    }
    note_answer();
  }

  static bool is_finite(Matrix packed) {
    const Index count = packed.rows * packed.cols;
    T probe = 0;
#pragma omp simd reduction(+ : probe)
    for (Index at = 0; at < count; ++at) probe += packed.data[at] * 0;
    return probe == 0;
  }

  void geqrf(const Workspace& at) const {
    int code = 0;
    routine_for<T>(sgeqrf_, dgeqrf_)(&m_, &n_, at.a.data, &m_, at.values, at.work, &at.work_length,
                                     &code);
  }

  void orgqr(const Workspace& at) const {
    int code = 0;
    routine_for<T>(sorgqr_, dorgqr_)(&m_, &k_, &k_, at.a.data, &m_, at.values, at.work,
                                     &at.work_length, &code);
  }

  int syevd(const Workspace& at) const {
    int code = 0;
    routine_for<T>(ssyevd_, dsyevd_)(kernel_.vectors ? "V" : "N", "L", &n_, at.a.data, &n_,
                                     at.values, at.work, &at.work_length, at.integers, &integers_,
                                     &code, 1, 1);
    return code;
  }

  int gesdd(const Workspace& at, T* vt) const {
    int code = 0;
    routine_for<T>(sgesdd_, dgesdd_)(kernel_.vectors ? "S" : "N", &m_, &n_, at.a.data, &m_,
                                     at.values, at.factors, &m_, vt, &n_, at.work, &at.work_length,
                                     at.integers, &code, 1);
    return code;
  }

  int qr(const Workspace& at, const DecomposedMatrices<T>& to) const {
    geqrf(at);
    const Matrix r = to.values;
    copy_matrix(at.a.block(0, 0, k_, n_), r);
    if (kernel_.vectors) orgqr(at);
    for (Index i = 0; i < k_; ++i) {
      if (i > 0) fill_matrix(r.block(i, 0, 1, i), T{0});
      if (!std::signbit(r(i, i))) continue;
      for (Index j = i; j < n_; ++j) r(i, j) = -r(i, j);
      for (Index row = 0; kernel_.vectors && row < m_; ++row) at.a(row, i) = -at.a(row, i);
    }
    if (kernel_.vectors) copy_matrix(at.a.block(0, 0, m_, k_), to.vectors);
    return 0;
  }

  int eigh(const Workspace& at, const DecomposedMatrices<T>& to) const {
    if (syevd(at) != 0) return prelude::not_converged;
    copy_matrix(Matrix::packed(at.values, n_, 1), to.values);
    if (kernel_.vectors) copy_matrix(at.a, to.vectors);
    return 0;
  }

  int svd(const Workspace& at, const DecomposedMatrices<T>& to) const {
    T* const vt = at.factors + (kernel_.vectors ? Index{m_} * n_ : 0);
    if (gesdd(at, vt) != 0) return prelude::not_converged;
    copy_matrix(Matrix::packed(at.values, n_, 1), to.values);
    if (!kernel_.vectors) return 0;
    copy_matrix(Matrix::packed(at.factors, m_, n_), to.vectors);
    copy_matrix(Matrix::packed(vt, n_, n_).transposed(), to.right_vectors);
    return 0;
  }

  T determinant(const Workspace& at) const {
    T* const of_rows = at.values;
    std::fill_n(of_rows, n_, T{0});
    for (Index j = 0; j < n_; ++j) {
      for (Index i = 0; i < n_; ++i) of_rows[i] = std::max(of_rows[i], std::abs(at.a(i, j)));
    }
    std::transform(of_rows, of_rows + n_, of_rows, prelude::row_exponent<T>);
    prelude::WideProduct<T> product;
    for (Index j = 0; j < n_; ++j) {
      T of_column = prelude::most_column_exponent<T>();
      for (Index i = 0; i < n_; ++i)
        of_column =
            std::min(of_column, prelude::column_exponent_allowed_by(at.a(i, j), of_rows[i]));
      for (Index i = 0; i < n_; ++i)
        at.a(i, j) = prelude::times_power_of_two(at.a(i, j), of_rows[i] + of_column);
      product.exponent -= of_rows[j] + of_column;
    }
    const LuFactor<T> factor(at.factors, n_);
    if (lu_factor(at.a, factor, at.integers) != 0) return std::exp(lu_logdet(factor));
    for (Index i = 0; i < n_; ++i) {
      const T pivot = factor.triangles(i, i);
      product.multiply(at.integers[i] == i + 1 ? pivot : -pivot);
    }
    return product.value();
  }

  Decomposition kernel_;
  int m_, n_, k_;
  int work_length_ = 0, integers_ = 0;
  Index factors_ = 0;  ///< U and V.t(), or an LU
};

}  // namespace dsl::detail::lapack
