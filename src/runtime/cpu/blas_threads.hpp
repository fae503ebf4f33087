// How many threads BLAS and LAPACK use.
#pragma once

#include <omp.h>

namespace dsl::detail {

/// Below this many multiply-adds, BLAS uses one thread, so threads go across the batch.
inline constexpr double blas_threads_from_terms = 1 << 18;

/// An OpenMP BLAS takes its thread count from the calling thread.
class BlasThreads {
 public:
  explicit BlasThreads(int count) { omp_set_num_threads(count); }
  BlasThreads(const BlasThreads&) = delete;
  BlasThreads& operator=(const BlasThreads&) = delete;
  ~BlasThreads() { omp_set_num_threads(before_); }

 private:
  int before_ = omp_get_max_threads();
};

}  // namespace dsl::detail
