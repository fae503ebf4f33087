// The largest elements of each row. NaN is larger than any number, and ties go to the lower column.
#pragma once

#include "codegen/prelude/sparse_products/gpu_team.cuh"
#include "codegen/prelude/tensors/gpu_values.cuh"

namespace dsl::detail::prelude {

using RankKey = unsigned long long;

// Keys ascend as their numbers do.
inline RankKey rank_key(double x) {
  if (x != x) return ~RankKey(0);
  const RankKey bits = math::bits_of(x == 0 ? 0.0 : x);
  return bits >> 63 != 0 ? ~bits : bits | RankKey(1) << 63;
}

// A row keeps the elements whose keys, under the mask, are above the prefix, and the first `ties`
// of those that equal it.
struct Threshold {
  RankKey mask, prefix;
  long ties, candidates;
};

inline constexpr int rank_digits = 256;

struct RankMemory {
  unsigned counts[rank_digits];
  Threshold threshold;
};

// A radix selection, which needs no memory that grows with the row, and leaves its columns in
// order.
template <class Team>
struct LargestOfRow {
  static constexpr int digits_each = rank_digits / Team::size;

  RankKey key_of(long element) const {
    return rank_key(value_at(args.matrix.values, args.matrix.place(element)));
  }

  // Of the candidates, by their next digit. The first threads have the highest digits.
  Slice<long, digits_each> count_digits(const Threshold& so_far, int shift) const {
    constexpr long most_at_once = 1L << 31;
    unsigned* const own = memory.counts + Team::lane() * digits_each;
    Slice<long, digits_each> counts = {};
    for (long first = begin; first < end; first += most_at_once) {
      for (int n = 0; n < digits_each; ++n) own[n] = 0;
      Team::sync();
      const long last = smaller_of(first + most_at_once, end);
      for (long element = first + Team::lane(); element < last; element += Team::size) {
        const RankKey key = key_of(element);
        if ((key & so_far.mask) == so_far.prefix)
          atomicAdd(memory.counts + (~key >> shift) % rank_digits, 1U);
      }
      Team::sync();
#pragma unroll
      for (int n = 0; n < digits_each; ++n) counts[n] += own[n];
    }
    return counts;
  }

  Threshold narrowed(const Threshold& so_far, int shift) const {
    const Slice<long, digits_each> counts = count_digits(so_far, shift);
    long own = 0;
#pragma unroll
    for (int n = 0; n < digits_each; ++n) own += counts[n];
    long ties = so_far.ties - (running_sum<Team>(own) - own);
#pragma unroll
    for (int n = 0; n < digits_each; ties -= counts[n++]) {
      const RankKey highest = rank_digits - 1, digit = highest - (Team::lane() * digits_each + n);
      if (ties > 0 && ties <= counts[n])
        memory.threshold = {so_far.mask | highest << shift, so_far.prefix | digit << shift, ties,
                            counts[n]};
    }
    Team::sync();
    return memory.threshold;
  }

  // Only a double has digits after its first 35 bits.
  Threshold threshold() const {
    const int last_shift = args.matrix.values.type == StoredAs::f64 ? 0 : 24;
    Threshold found{0, 0, args.most, end - begin};
    for (int shift = 56; shift >= last_shift && found.ties < found.candidates; shift -= 8)
      found = narrowed(found, shift);
    return found;
  }

  void list() const {
    constexpr int tie = 1 << 16;  // both counts share a sum
    const Threshold kept = threshold();
    const long first_entry = args.result.offsets.data ? args.result.offsets[row] : row;
    long above = 0, ties = 0;
    for (long first = begin; first < end; first += Team::size) {
      const long element = first + Team::lane();
      const RankKey key = element < end ? key_of(element) & kept.mask : 0;
      const int own = element >= end || key < kept.prefix ? 0 : key == kept.prefix ? tie : 1;
      const int before = running_sum<Team>(own) - own;
      if (own == 1 || (own == tie && ties + before / tie < kept.ties))
        keep(element,
             first_entry + above + before % tie + smaller_of(ties + before / tie, kept.ties));
      const int all = from_last_lane<Team>(before + own);
      above += all % tie;
      ties += all / tie;
    }
  }

  void keep(long element, long entry) const {
    const GpuMatrix& matrix = args.matrix;
    args.result.columns.set(entry, matrix.column(element));
    if (args.values.data) copy_value(args.values, entry, matrix.values, matrix.place(element));
  }

  const ListLargest& args;
  RankMemory& memory;
  long row, begin, end;
};

template <class Team>
inline void list_largest(const ListLargest& args, RankMemory& memory) {
  for (long row = team_number<Team>(); row < args.result.rows; row += team_count<Team>()) {
    const long begin = args.matrix.begin(row), end = args.matrix.begin(row + 1);
    if ((end - begin > longest_row_for_a_warp) != is_block<Team>) continue;
    if (begin < end) {
      LargestOfRow<Team>{args, memory, row, begin, end}.list();
    } else if (!args.result.offsets.data && Team::leads()) {
      args.result.columns.set(row, -1);
    }
  }
}

void ListLargest::operator()(long /*thread*/) const {
  __shared__ RankMemory memory[Block::size / Warp::size];
  takes_long_rows ? list_largest<Block>(*this, memory[0])
                  : list_largest<Warp>(*this, memory[threadIdx.x / Warp::size]);
}

// A place that is not taken has column infinity.
inline long listed_before(GpuTopLists lists, long row, double col) {
  long count = 0;
  for (long pair = row * lists.length; pair < (row + 1) * lists.length; ++pair)
    count += lists.pairs[2 * pair + 1] < col;
  return count;
}

void CountTopLists::operator()(long row) const {
  counts.set(row, listed_before(lists, row, math::unbounded));
}

void SortTopLists::operator()(long pair) const {
  const double col = lists.pairs[2 * pair + 1];
  if (col == math::unbounded) return;
  const long row = pair / lists.length,
             entry = result.offsets[row] + listed_before(lists, row, col);
  result.columns.set(entry, long(col));
  set_value(values, entry, lists.pairs[2 * pair]);
}

}  // namespace dsl::detail::prelude
