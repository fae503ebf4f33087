// How many threads BLAS and LAPACK use. Every call into them is made within one of these scopes.
#pragma once

#include <mutex>

#include "dsl/runtime.hpp"
#include "support/locks.hpp"
#include "support/openmp.hpp"
#include "support/sanitizers.hpp"

namespace dsl::detail {

/// Below this many multiply-adds, BLAS uses one thread, so threads go across the batch.
inline constexpr double blas_threads_from_terms = 1 << 18;

/// Sets aside what BLAS needs for one thread, so that no run fails midway. Throws `MemoryError`.
void reserve_blas_memory();

/// This thread's calls use at most `count` threads. Where memory is short of BLAS's buffers, they
/// use fewer, or wait for other callers.
class BlasThreads {
 public:
  explicit BlasThreads(int count);
  BlasThreads(const BlasThreads&) = delete;
  BlasThreads& operator=(const BlasThreads&) = delete;
  ~BlasThreads();

 private:
  int count_;
  int openmp_count_before_ = openmp::max_threads();
};

/// Gives a large call all the threads. Several such calls at once run many times slower than one
/// after another, so they take turns.
class BlasTurn {
 private:
  /// ThreadSanitizer cannot see how a BLAS joins its threads, and may report their writes.
  bool alone_ = openmp::in_parallel() != 0 || thread_sanitizer_is_watching();
  std::unique_lock<std::mutex> lock_ = alone_ ? std::unique_lock<std::mutex>() : hold(Lock::blas);
  BlasThreads threads_{alone_ ? 1 : num_threads()};
};

}  // namespace dsl::detail
