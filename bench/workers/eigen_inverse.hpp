// Eigen's pivoted inverse, in a loop over a batch. The usual orders are compile-time constants.
#pragma once

#include <Eigen/Dense>
#include <string>

#include "square_batch.hpp"

namespace bench {

/// Eigen sees each matrix transposed, in the column-major order that it is fastest in.
template <int N>
Form partial_pivot_loop(const SquareBatch& A) {
  using Matrix = Eigen::Matrix<double, N, N>;
  const SquareBatch X = A.blank();
  const auto run = [=] {
#pragma omp parallel
    {
      Eigen::PartialPivLU<Matrix> lu(A.n);
#pragma omp for
      for (int k = 0; k < A.count; ++k) {
        lu.compute(Eigen::Map<const Matrix>(A[k], A.n, A.n));
        Eigen::Map<Matrix>(X[k], A.n, A.n) = lu.inverse();
      }
    }
  };
  const std::string size = N == Eigen::Dynamic ? "dynamic size" : "fixed size";
  return {"partialPivLu, " + size, run, contents_of(X.elements)};
}

inline Forms eigen_inverse(const Parameters& parameters) {
  const SquareBatch A(parameters, batches::needing_pivots);
  switch (A.n) {
    case 4: return {partial_pivot_loop<4>(A)};
    case 6: return {partial_pivot_loop<6>(A)};
    case 8: return {partial_pivot_loop<8>(A)};
    case 12: return {partial_pivot_loop<12>(A)};
    case 16: return {partial_pivot_loop<16>(A)};
    case 32: return {partial_pivot_loop<32>(A)};
    default: return {partial_pivot_loop<Eigen::Dynamic>(A)};
  }
}

}  // namespace bench
