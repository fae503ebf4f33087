// A stable counting sort in parallel. Each part of the input counts its own items, and then places
// them, so the order does not depend on how many parts there are.
#pragma once

#include <algorithm>
#include <utility>

#include "runtime/memory/host_memory.hpp"
#include "runtime/memory/memory_limit.hpp"
#include "support/parallel.hpp"

namespace dsl::detail {

/// `I` can count all the items.
template <class I>
class CountingSort {
 public:
  /// `count(part, parts, counts)` adds 1 for each item of that part of the input.
  template <class Count>
  CountingSort(Index items, Index buckets, const Count& count)
      : buckets_(buckets),
        work_(static_cast<double>(items)),
        parts_(std::clamp<Index>(items / std::max<Index>(buckets, 1), 1, workers_for(work_))) {
    const Index bytes = saturating_product(parts_ * buckets, sizeof(I));
    MemoryLimit().check(bytes, [] { return "the counts of a sort"; });
    memory_ = allocate_host(bytes);
    parallel_for_each(parts_, work_, [&](Index part) {
      std::fill_n(of(part), buckets_, 0);
      count(part, parts_, of(part));
    });
  }

  /// Sets `sizes[bucket]`, before the items are placed.
  template <class Size>
  void list_sizes(Size* sizes) const {
    std::transform(of(0), of(1), sizes, [](I count) { return static_cast<Size>(count); });
    for (Index part = 1; part < parts_; ++part)
      std::transform(of(part), of(part + 1), sizes, sizes,
                     [](I count, Size size) { return static_cast<Size>(size + count); });
  }

  /// `place(part, parts, next)` puts each item of that part at `next[its bucket]++`.
  template <class Place>
  void place_items(const Place& place) {
    I next = 0;
    I* const counts = of(0);
    for (Index bucket = 0, buckets = buckets_, end = parts_ * buckets; bucket < buckets; ++bucket) {
      for (Index at = bucket; at < end; at += buckets) {
        const I count = std::exchange(counts[at], next);
        next += count;
      }
    }
    parallel_for_each(parts_, work_, [&](Index part) { place(part, parts_, of(part)); });
  }

  /// Once the items are placed.
  Index end_of_bucket(Index bucket) const { return of(parts_ - 1)[bucket]; }

 private:
  I* of(Index part) const { return static_cast<I*>(memory_.get()) + part * buckets_; }

  Index buckets_;
  double work_;
  Index parts_;
  std::shared_ptr<void> memory_;
};

}  // namespace dsl::detail
