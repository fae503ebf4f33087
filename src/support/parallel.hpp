// The one place that starts threads.
#pragma once

#include <algorithm>
#include <functional>

#include "dsl/detail/types.hpp"
#include "dsl/runtime.hpp"

namespace dsl::detail {

/// A second thread pays from about ten microseconds, which is this many simple operations.
inline constexpr double threads_pay_from_work = 40'000;

/// A loop is dealt out in ranges that shrink as the work runs out. They start short if its indices
/// differ in cost.
enum class Dealing : bool { even, uneven };

/// Something that needs a thread's attention now and then, as messages on their way do. While one
/// lives, the thread that made it breaks off its loops to see to it.
class Errand {
 public:
  /// It must not throw, and returns whether it is needed again.
  explicit Errand(std::function<bool()> see_to_it);
  Errand(const Errand&) = delete;
  Errand& operator=(const Errand&) = delete;
  ~Errand();

  static bool is_pending();

  const std::function<bool()> see_to;
};

using LoopCall = void (*)(const void* body, int worker, Index first, Index last);
void run_in_parallel(Index count, int most_workers, Dealing dealing, LoopCall call,
                     const void* body);

/// How many threads so much work is worth.
inline int workers_for(double work) { return work < threads_pay_from_work ? 1 : num_threads(); }

/// How many parts to cut it into, so that uneven ones balance.
inline Index parts_for(double work) {
  return workers_for(work) == 1 ? 1 : Index{8} * num_threads();
}

/// Calls `body(worker, first, last)` on ranges that cover [0, count). Where the ranges are cut
/// depends on the thread count, so no result may. No two threads are the same worker, a number
/// below `workers`, so each worker can have scratch memory of its own.
template <class Body>
void parallel_for_workers(Index count, int workers, Dealing dealing, const Body& body) {
  if (count <= 0) return;
  if (count == 1 || (workers == 1 && !Errand::is_pending())) return body(0, Index{0}, count);
  run_in_parallel(
      count, std::min(workers, num_threads()), dealing,
      [](const void* erased, int worker, Index first, Index last) {
        (*static_cast<const Body*>(erased))(worker, first, last);
      },
      &body);
}

/// The same, with `body(first, last)`. `work` is the whole loop's simple operations.
template <class Body>
void parallel_for(Index count, double work, const Body& body) {
  parallel_for_workers(count, workers_for(work), Dealing::even,
                       [&](int /*worker*/, Index first, Index last) { body(first, last); });
}

/// The same, with `body(index)`.
template <class Body>
void parallel_for_each(Index count, double work, const Body& body) {
  parallel_for(count, work, [&](Index first, Index last) {
    for (Index index = first; index < last; ++index) body(index);
  });
}

/// Rows whose costs may differ by orders of magnitude are taken in small chunks, which are cut at
/// the same places whatever the thread count.
struct Chunks {
  static constexpr Index most = 1024;

  explicit Chunks(Index all)
      : rows(all), length(all / most + 1), count((all + length - 1) / length) {}

  Index first(Index chunk) const { return chunk * length; }
  Index last(Index chunk) const { return std::min(rows, first(chunk) + length); }

  Index rows, length, count;
};

/// Calls `body(worker, chunk)`.
template <class Body>
void parallel_for_chunks(const Chunks& chunks, int workers, const Body& body) {
  parallel_for_workers(chunks.count, workers, Dealing::uneven,
                       [&](int worker, Index first, Index last) {
                         for (; first < last; ++first) body(worker, first);
                       });
}

}  // namespace dsl::detail
