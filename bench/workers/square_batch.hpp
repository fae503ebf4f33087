// The operand and the result of a factorization workload, as the peers hold them.
#pragma once

#include <omp.h>

#include <algorithm>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

#include "batches.hpp"
#include "worker.hpp"

namespace bench {

inline constexpr int largest_small_order = 32;

/// "count" row-major matrices of order "n". It is a shared handle, like a `Buffer`.
struct SquareBatch {
  using Generator = std::vector<double> (*)(std::size_t count, std::size_t n);

  SquareBatch(const Parameters& parameters, Generator generate)
      : count(parameters.number("count")),
        n(parameters.number("n")),
        elements(generate(count, n)) {}

  /// Zeros in the same shape. Each form writes its own, so none can pass on another's result.
  SquareBatch blank() const {
    SquareBatch other = *this;
    other.elements = Buffer<double>(elements.size());
    return other;
  }

  int stride() const { return n * n; }
  double* operator[](int k) const { return elements.data() + std::ptrdiff_t{k} * stride(); }

  int count;
  int n;
  Buffer<double> elements;
};

/// A `Form::result` that spares a peer the clearing of its factors' other triangle.
inline auto lower_triangles_of(const SquareBatch& batch) {
  return [batch] { return batches::lower_triangles(contents_of(batch.elements)(), batch.n); };
}

/// Who shares out the work of a loop over a batch.
enum class Threads { across_batch, inside_routine };

inline std::string describe(const std::string& routines, Threads threads) {
  return routines + (threads == Threads::across_batch ? ", threads across the batch"
                                                      : ", threads inside the routine");
}

/// A routine never starts threads for small matrices, so that loop would only be a slower twin.
inline std::vector<Threads> threadings_for(const SquareBatch& batch) {
  if (batch.n <= largest_small_order) return {Threads::across_batch};
  return {Threads::across_batch, Threads::inside_routine};
}

/// Calls `factor(k, scratch, pivots)`, which returns LAPACK's code, for each k below `count`. Each
/// thread has its own scratch and pivots, of the sizes given.
template <class Factor>
void for_each_matrix(int count, Threads threads, int scratch_size, int pivot_count,
                     const Factor& factor) {
  const auto failures_in_share = [&](int share, int shares) {
    thread_local std::vector<double> scratch;
    thread_local std::vector<int> pivots;
    scratch.resize(std::max<std::size_t>(scratch.size(), scratch_size));
    pivots.resize(std::max<std::size_t>(pivots.size(), pivot_count));
    int failed = 0;
    for (int k = count * share / shares, end = count * (share + 1) / shares; k < end; ++k)
      failed += factor(k, scratch.data(), pivots.data()) == 0 ? 0 : 1;
    return failed;
  };
  int failures = 0;
  if (threads == Threads::across_batch) {
#pragma omp parallel reduction(+ : failures)
    failures += failures_in_share(omp_get_thread_num(), omp_get_num_threads());
  } else {
    // Even a parallel region of one thread would make the routine's own a slower, nested one.
    failures = failures_in_share(0, 1);
  }
  if (failures > 0) throw std::runtime_error(std::to_string(failures) + " factorizations failed");
}

}  // namespace bench
