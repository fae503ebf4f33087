// Test matrices for factorizations, and LAPACK's measure of whether a result is right.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "support/oracle/reference.hpp"
#include "support/random.hpp"

namespace sparsefuse_test {

/// One matrix in extended precision.
struct WideMatrix {
  WideMatrix(Index m, Index n) : rows(m), cols(n), values(static_cast<std::size_t>(m * n)) {}

  /// Matrix `k`; a batch of 1 serves every `k`.
  static WideMatrix of(const oracle::Reference& batch, Index k) {
    WideMatrix result(batch.shape.rows, batch.shape.cols);
    oracle::for_each_position({1, result.rows, result.cols}, [&](Index, Index i, Index j) {
      result(i, j) = batch.at(k, i, j).value;
    });
    return result;
  }

  static WideMatrix identity(Index n) {
    WideMatrix result(n, n);
    for (Index i = 0; i < n; ++i) result(i, i) = 1;
    return result;
  }

  static WideMatrix random(Index m, Index n, Dice& dice) {
    WideMatrix result(m, n);
    for (long double& value : result.values) value = dice.real();
    return result;
  }

  long double& operator()(Index i, Index j) { return values.data()[i * cols + j]; }
  long double operator()(Index i, Index j) const { return values.data()[i * cols + j]; }

  WideMatrix t() const {
    WideMatrix result(cols, rows);
    for (Index i = 0; i < rows; ++i)
      for (Index j = 0; j < cols; ++j) result(j, i) = (*this)(i, j);
    return result;
  }

  /// The largest sum of a column's absolute values. NaN counts as infinite.
  long double norm() const {
    long double largest = 0;
    for (Index j = 0; j < cols; ++j) {
      long double sum = 0;
      for (Index i = 0; i < rows; ++i) sum += std::abs((*this)(i, j));
      if (std::isnan(sum)) return std::numeric_limits<long double>::infinity();
      largest = std::max(largest, sum);
    }
    return largest;
  }

  Index rows, cols;
  std::vector<long double> values;
};

inline oracle::Reference batch_of(const std::vector<WideMatrix>& matrices) {
  oracle::Reference result =
      oracle::full({std::ssize(matrices), matrices.front().rows, matrices.front().cols}, 0);
  oracle::for_each_position(result.shape, [&](Index k, Index i, Index j) {
    result.at(k, i, j) = oracle::exactly(static_cast<double>(matrices.begin()[k](i, j)));
  });
  return result;
}

/// A diagonal that falls from 2 to 2 / `condition`. Reflections keep these as singular values.
inline WideMatrix graded_diagonal(Index n, long double condition) {
  WideMatrix result(n, n);
  const auto steps = static_cast<long double>(std::max<Index>(n - 1, 1));
  for (Index i = 0; i < n; ++i)
    result(i, i) = 2 * std::pow(condition, -static_cast<long double>(i) / steps);
  return result;
}

/// H a, where H reflects along the column `v`.
inline WideMatrix reflected(WideMatrix a, const WideMatrix& v) {
  long double length = 0;
  for (const long double value : v.values) length += value * value;
  for (Index j = 0; j < a.cols; ++j) {
    long double along = 0;
    for (Index i = 0; i < a.rows; ++i) along += v(i, 0) * a(i, j);
    for (Index i = 0; i < a.rows; ++i) a(i, j) -= 2 * along / length * v(i, 0);
  }
  return a;
}

inline WideMatrix positive_definite_matrix(Index n, long double condition, Dice& dice) {
  const WideMatrix v = WideMatrix::random(n, 1, dice);
  WideMatrix a = reflected(reflected(graded_diagonal(n, condition), v).t(), v);
  for (Index i = 0; i < n; ++i)
    for (Index j = 0; j < i; ++j) a(j, i) = a(i, j);
  return a;
}

/// Moves every row to another place, so that elimination has to pivot.
inline WideMatrix with_rows_shuffled(WideMatrix a, Dice& dice) {
  for (Index i = a.rows - 1; i > 0; --i) {
    const Index other = dice.below(i);
    for (Index j = 0; j < a.cols; ++j) std::swap(a(i, j), a(other, j));
  }
  return a;
}

inline WideMatrix unsymmetric_matrix(Index n, long double condition, Dice& dice) {
  const WideMatrix left = WideMatrix::random(n, 1, dice), right = WideMatrix::random(n, 1, dice);
  return with_rows_shuffled(reflected(reflected(graded_diagonal(n, condition), right).t(), left),
                            dice);
}

/// |a x - b| / (n |a| |x| epsilon), over a sample of the columns if there are many.
template <class T>
long double scaled_residual(const WideMatrix& a, const WideMatrix& x, const WideMatrix& b) {
  constexpr long double infinite = std::numeric_limits<long double>::infinity();
  if (x.rows != a.cols || x.cols != b.cols) return infinite;
  const long double scale = static_cast<long double>(a.cols) * a.norm() * x.norm();
  if (!std::isfinite(scale)) return infinite;
  const Index step = x.cols <= 64 ? 1 : x.cols / 7;
  WideMatrix residual(a.rows, (x.cols + step - 1) / step);
  for (Index sample = 0; sample < residual.cols; ++sample) {
    const Index j = x.cols - 1 - sample * step;
    for (Index i = 0; i < a.rows; ++i) {
      long double sum = -b(i, j);
      for (Index k = 0; k < a.cols; ++k) sum += a(i, k) * x(k, j);
      residual(i, sample) = sum;
    }
  }
  return residual.norm() / scale / std::numeric_limits<T>::epsilon();
}

/// Whether `residual(k)` is below the threshold of LAPACK's own tests for each matrix.
template <class Residual>
testing::AssertionResult has_small_residuals(Index batch, const Residual& residual) {
  for (Index k = 0; k < batch; ++k) {
    const long double found = residual(k);
    if (!(found < 30))
      return testing::AssertionFailure() << "matrix " << k << " has a scaled residual of " << found;
  }
  return testing::AssertionSuccess();
}

template <class T>
testing::AssertionResult is_solution(const oracle::Reference& a, const oracle::Reference& x,
                                     const oracle::Reference& b) {
  return has_small_residuals(std::max(a.shape.batch, b.shape.batch), [&](Index k) {
    return scaled_residual<T>(WideMatrix::of(a, k), WideMatrix::of(x, k), WideMatrix::of(b, k));
  });
}

/// A stable method bounds the residual on one side only, and which one depends on the method.
template <class T>
testing::AssertionResult is_inverse(const oracle::Reference& a, const oracle::Reference& x) {
  const WideMatrix identity = WideMatrix::identity(a.shape.rows);
  return has_small_residuals(a.shape.batch, [&](Index k) {
    const WideMatrix matrix = WideMatrix::of(a, k), inverse = WideMatrix::of(x, k);
    return std::min(scaled_residual<T>(matrix, inverse, identity),
                    scaled_residual<T>(inverse, matrix, identity));
  });
}

template <class T>
testing::AssertionResult is_lower_factor(const oracle::Reference& a, const oracle::Reference& l) {
  bool has_form = true;
  oracle::for_each_position(l.shape, [&](Index k, Index i, Index j) {
    const double value = l.at(k, i, j).value;
    if (j > i ? value != 0 : j == i && !(value > 0)) has_form = false;
  });
  if (!has_form) return testing::AssertionFailure() << "not triangular with a positive diagonal";
  return has_small_residuals(a.shape.batch, [&](Index k) {
    const WideMatrix factor = WideMatrix::of(l, k);
    return scaled_residual<T>(factor, factor.t(), WideMatrix::of(a, k));
  });
}

}  // namespace sparsefuse_test
