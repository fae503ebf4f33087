// The terms of one row of a sparse product, dealt evenly among a team of threads however long the
// rows of `b` are.
#pragma once

#include "codegen/prelude/sparse_products/gpu_team.cuh"

namespace dsl::detail::prelude {

// A thread loads this many terms before it uses any, so that their latencies overlap.
inline constexpr int terms_in_flight = 4;

// From `first` up to, but without, `last`.
struct Range {
  long size() const { return last - first; }

  long first, last;
};

// The first place in [first, last) that holds at least `key`, or `last`.
template <class I, class Place>
inline Place first_from(const I* sorted, Place first, Place last, long key) {
  while (first < last) {
    const Place middle = first + (last - first) / 2;
    const bool below = sorted[middle] < key;
    first = below ? middle + 1 : first;
    last = below ? last : middle;
  }
  return first;
}

// The entries of row `k` whose columns are in a range. Most rows need no search.
template <class I>
inline Range entries_within(const I* offsets, const I* columns, long k, Range cols) {
  long first = offsets[k], last = offsets[k + 1];
  if (first == last) return {};
  const long lowest = columns[first], highest = columns[last - 1];
  if (highest < cols.first || lowest >= cols.last) return {};
  if (lowest < cols.first) first = first_from(columns, first, last, cols.first);
  if (highest >= cols.last) last = first_from(columns, first, last, cols.last);
  return {first, last};
}

template <class I>
struct UnsignedOf {
  using Type = unsigned;
};
template <>
struct UnsignedOf<long> {
  using Type = unsigned long long;
};
template <class I>
using Unsigned = typename UnsignedOf<I>::Type;

// Shared memory, of which each team of a block uses its threads' places.
template <class I>
struct TermTable {
  Unsigned<I> ends[threads_per_block], shifts[threads_per_block];
};

// Each thread of the team is the source of some entries of `b`, and the terms are numbered source
// by source. No two sources share a row, so `b`'s index type `I` can count them.
template <class Team, class I>
struct Terms {
  using Count = Unsigned<I>;

  // The team must meet again before it uses the table for other terms.
  Terms(TermTable<I>& table, Range own)
      : ends(table.ends + first_thread_of<Team>()), shifts(table.shifts + first_thread_of<Team>()) {
    const Count end = running_sum<Team>(Count(own.size()));
    ends[Team::lane()] = end;
    shifts[Team::lane()] = Count(own.last) - end;
    Team::sync();
    count = ends[Team::size - 1];
  }

  int source_of(Count term) const {
    int source = 0;
#pragma unroll
    for (int step = Team::size / 2; step > 0; step /= 2)
      source += ends[source + step - 1] <= term ? step : 0;
    return source;
  }

  Count entry_of(Count term, int source) const { return term + shifts[source]; }

  // This thread's `n`th term from `base` on, which does not exist unless it is below `count`.
  static Count own_term(Count base, int n) { return base + n * Team::size + Team::lane(); }

  static constexpr int in_flight = terms_in_flight * Team::size;

  Count *ends, *shifts;
  Count count;
};

// Calls `work(lane)` in the whole warp for the first lane of each octet that `asks`. The warp may
// then use its octets' shared memory.
template <class Work>
inline void for_each_asking_octet(bool asks, Work work) {
  unsigned asking = __ballot_sync(Warp::mask(), asks && Octet::leads());
  if (asking != 0) Warp::sync();
  for (; asking != 0; asking &= asking - 1) work(__ffs(asking) - 1);
}

}  // namespace dsl::detail::prelude
