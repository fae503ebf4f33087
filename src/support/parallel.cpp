#include "support/parallel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <exception>
#include <limits>
#include <utility>

#include "dsl/errors.hpp"
#include "dsl/runtime.hpp"
#include "support/index_arithmetic.hpp"
#include "support/openmp.hpp"
#include "support/sanitizers.hpp"
#include "support/stack_room.hpp"
#include "support/thread_limit.hpp"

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
  if (chosen > 0) return chosen;
  return std::min(detail::openmp::max_threads(), detail::most_default_threads.load());
}

namespace detail {

constinit std::atomic<int> most_default_threads = std::numeric_limits<int>::max();

namespace {

thread_local constinit const Errand* pending_errand = nullptr;

/// A range grows until it takes long enough to be worth the errand.
void call_between_errands(LoopCall call, const void* body, int worker, Index first, Index last) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::microseconds shortest_range(20);
  for (Index length = ceil_div(last - first, Chunks::most); first < last;) {
    const Errand* const errand = std::exchange(pending_errand, nullptr);
    if (errand == nullptr) return call(body, worker, first, last);
    const Index next = std::min(last, first + length);
    const Clock::time_point start = Clock::now();
    call(body, worker, std::exchange(first, next), next);
    if (Clock::now() - start < shortest_range) length *= 2;
    if (errand->see_to()) pending_errand = errand;
  }
}

/// One loop, as the threads of a team share it. An even one is cut into portions, and each thread
/// starts on its own. It so meets the rows that it had in the loop before, which its cache still
/// holds.
struct SharedLoop {
  static constexpr int most_portions = 16;

  struct alignas(cache_line) Portion {
    std::atomic<Index> taken = 0;
  };

  void take_portions() {
    const int cuts = dealing == Dealing::even ? std::min(threads, most_portions) : 1;
    const int worker = openmp::thread_number();
    const auto start_of = [&](int at) {
      return count / cuts * at + std::min<Index>(at, count % cuts);
    };
    for (int turn = 0; turn < cuts; ++turn) {
      const int at = (worker * cuts / threads + turn) % cuts;
      take_ranges(worker, portions[at].taken, start_of(at), start_of(at + 1) - start_of(at),
                  (dealing == Dealing::even ? 4 : 64) * threads / cuts);
    }
  }

  /// Ranges shrink as the work runs out: long ones stream well, and short ones balance the end.
  void take_ranges(int worker, std::atomic<Index>& taken, Index offset, Index length,
                   int shares) const {
    // Relaxed, so that it hides no race between the ranges from ThreadSanitizer.
    constexpr auto relaxed = std::memory_order_relaxed;
    for (Index first = taken.load(relaxed); first < length;) {
      const Index last = first + std::max<Index>(1, (length - first) / shares);
      if (!taken.compare_exchange_weak(first, last, relaxed)) continue;
      call_between_errands(call, body, worker, offset + first, offset + last);
      first = taken.load(relaxed);
    }
  }

  void work() noexcept {
    start.take();
    try {
      with_stack_room(stack_for_running, [this] { take_portions(); });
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
  std::array<Portion, most_portions> portions = {};
  std::atomic<bool> failed = false;
  std::exception_ptr failure = nullptr;
  Handover start = {}, end = {};
};

}  // namespace

Errand::Errand(std::function<bool()> see_to_it) : see_to(std::move(see_to_it)) {
  if (see_to()) pending_errand = this;
}

Errand::~Errand() { pending_errand = nullptr; }

bool Errand::is_pending() { return pending_errand != nullptr; }

void run_in_parallel(Index count, int most_workers, Dealing dealing, LoopCall call,
                     const void* body) {
  const int threads = openmp::in_parallel() != 0 ? 1 : most_workers;
  if (threads == 1) return call_between_errands(call, body, 0, 0, count);

  SharedLoop loop{count, threads, dealing, call, body};
  loop.start.give();
  openmp::run_team([](void* shared) { static_cast<SharedLoop*>(shared)->work(); }, &loop, threads);
  loop.end.take();
  if (loop.failure) std::rethrow_exception(loop.failure);
}

}  // namespace detail
}  // namespace dsl
