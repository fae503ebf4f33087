#include "runtime/parallel.hpp"

#include <fmt/format.h>
#include <omp.h>

#include <algorithm>
#include <atomic>
#include <exception>

#include "dsl/errors.hpp"
#include "dsl/runtime.hpp"
#include "runtime/locks.hpp"

namespace dsl {
namespace {

constexpr int most_threads = 4096;

constinit std::atomic<int> chosen_threads = 0;

}  // namespace

void set_num_threads(int count) {
  if (count < 1 || count > most_threads) {
    throw Error(fmt::format("set_num_threads: {} is not between 1 and {}", count, most_threads));
  }
  chosen_threads = count;
}

int num_threads() {
  const int chosen = chosen_threads;
  return chosen > 0 ? chosen : omp_get_max_threads();
}

void detail::run_in_parallel(Index count, int most_workers, Dealing dealing, LoopCall call,
                             const void* body) {
  const int threads = omp_in_parallel() != 0 ? 1 : most_workers;
  if (threads == 1) return call(body, 0, 0, count);
  prepare_for_forks();

  // Ranges shrink as the work runs out: long ones stream well, and short ones balance the end.
  std::atomic<Index> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
#pragma omp parallel num_threads(threads)
  try {
    for (Index first = next; first < count;) {
      const Index share = dealing == Dealing::ranges ? (count - first) / (Index{4} * threads) : 1;
      const Index last = first + std::max<Index>(1, share);
      if (!next.compare_exchange_weak(first, last)) continue;
      call(body, omp_get_thread_num(), first, last);
      first = next;
    }
  } catch (...) {
    if (!failed.exchange(true)) failure = std::current_exception();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace dsl
