// The batched factorizations that are timed on both the CPU and the GPU, and the input of each.
#pragma once

#include <dsl/dsl.hpp>
#include <vector>

#include "batches.hpp"

namespace bench {

enum class Factorization { cholesky, inverse };

/// `count` row-major matrices of order `n`.
inline std::vector<double> input_for(Factorization factorization, int count, int n) {
  return factorization == Factorization::cholesky ? batches::positive_definite(count, n)
                                                  : batches::needing_pivots(count, n);
}

/// `info` is a `dsl::Info`, or nothing for the form that throws.
template <class... Info>
dsl::Lazy<dsl::Batch<double>> factorize(Factorization factorization, const dsl::Batch<double>& A,
                                        Info&... info) {
  if (factorization == Factorization::cholesky) return cholesky(A, info...);
  return inverse(A, info...);
}

}  // namespace bench
