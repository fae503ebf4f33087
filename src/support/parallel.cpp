#include "support/parallel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <exception>

#include "dsl/errors.hpp"
#include "dsl/runtime.hpp"
#include "support/openmp.hpp"
#include "support/sanitizers.hpp"
#include "support/stack_room.hpp"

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
  return chosen > 0 ? chosen : detail::openmp::max_threads();
}

namespace detail {
namespace {

/// One loop, as the threads of a team share it.
struct SharedLoop {
  /// Ranges shrink as the work runs out: long ones stream well, and short ones balance the end.
  void take_ranges() {
    // Relaxed, so that it hides no race between the ranges from ThreadSanitizer.
    constexpr auto relaxed = std::memory_order_relaxed;
    const Index shares_for_each_thread = dealing == Dealing::even ? 4 : 64;
    for (Index first = next.load(relaxed); first < count;) {
      const Index share = (count - first) / (shares_for_each_thread * threads);
      const Index last = first + std::max<Index>(1, share);
      if (!next.compare_exchange_weak(first, last, relaxed)) continue;
      call(body, openmp::thread_number(), first, last);
      first = next.load(relaxed);
    }
  }

  void work() noexcept {
    start.take();
    try {
      with_stack_room(stack_for_running, [this] { take_ranges(); });
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
    end.give();
  }

  Index count;
  int threads;
  Dealing dealing;
  LoopCall call;
  const void* body;
  std::atomic<Index> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure = nullptr;
  Handover start = {}, end = {};
};

}  // namespace

void run_in_parallel(Index count, int most_workers, Dealing dealing, LoopCall call,
                     const void* body) {
  const int threads = openmp::in_parallel() != 0 ? 1 : most_workers;
  if (threads == 1) return call(body, 0, 0, count);

  SharedLoop loop{count, threads, dealing, call, body};
  loop.start.give();
  openmp::run_team([](void* shared) { static_cast<SharedLoop*>(shared)->work(); }, &loop, threads);
  loop.end.take();
  if (loop.failure) std::rethrow_exception(loop.failure);
}

}  // namespace detail
}  // namespace dsl
