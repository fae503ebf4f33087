// Work items, products, the online softmax, and the ordered merge of a long row's pieces.
#pragma once

#include "codegen/prelude/gpu_abi.hpp"
#include "codegen/prelude/gpu_group.cuh"

namespace dsl::detail::prelude {

// A whole row (phase 0), or a piece of a long one.
struct Item {
  bool runs(int pass) const { return phase == 0 || phase == pass; }

  long batch, row, begin, count;
  int phase;
  long piece, first_piece, last_piece;  // counted over the whole batch
};

// The items of one group of threads. The dealing is fixed, so sums over rows repeat exactly.
template <class Threads, bool Batched>
struct Items {
  static constexpr int groups_per_block = threads_per_block / Threads::size;

  explicit Items(const GpuWork& all)
      : work(all),
        segment(Batched ? blockIdx.x / all.segment_blocks : 0),
        next((blockIdx.x - segment * all.segment_blocks) * groups_per_block +
             threadIdx.x / Threads::size) {}

  bool more() const { return next < work.segment_items; }
  void advance() { next += work.segment_blocks * groups_per_block; }

  long batch() const { return Batched ? (segment * work.segment_items + next) / work.items : 0; }
  long index() const { return segment * work.segment_items + next - batch() * work.items; }
  bool finishing() const { return work.phase > work.last_phase; }

  Item piece(const GpuPiece& at) const {
    const long base = batch() * work.pieces;
    return {batch(),
            at.row,
            at.begin,
            at.count,
            work.phase,
            base + index(),
            base + at.first_piece,
            base + at.last_piece};
  }

  // Pieces come first, as they take longest.
  template <class I>
  Item of_pattern() const {
    if (finishing()) return piece(work.piece_table[work.pieces + index()]);
    if (index() < work.pieces) return piece(work.piece_table[index()]);
    const long row = work.row_order ? work.row_order[index() - work.pieces] : index();
    const long begin = ((const I*)work.offsets)[row],
               count = ((const I*)work.offsets)[row + 1] - begin;
    return {batch(), row, begin, count};
  }

  Item of_grid() const {
    if (work.pieces == 0) return {batch(), index(), 0, work.cols};
    const long each = (work.cols + work.piece_length - 1) / work.piece_length;
    const long row = finishing() ? index() : index() / each;
    const long begin = finishing() ? work.cols : index() % each * work.piece_length;
    return piece({row, row * each, (row + 1) * each, begin, stretch_from(begin)});
  }

  // One long row with no reduction along it: any stretch of it is as good as a whole row.
  Item of_flat_grid() const {
    const long begin = index() * work.piece_length;
    return {batch(), 0, begin, stretch_from(begin)};
  }

  long stretch_from(long begin) const {
    return work.cols - begin < work.piece_length ? work.cols - begin : work.piece_length;
  }

  // This group's record of sums over rows.
  template <class T>
  T* record(long width) const {
    return (T*)work.totals +
           (long(blockIdx.x) * groups_per_block + threadIdx.x / Threads::size) * width;
  }
  bool keeps_record() const { return work.phase == 1 || finishing(); }

  const GpuWork& work;
  long segment, next;
};

template <class Entries>
inline int live_entries(const Entries& entries, int most) {
  return entries.last - entries.first < most ? int(entries.last - entries.first) : most;
}

// One coalesced load, which the threads then share. Those past the end repeat the first entry.
template <class Entries, class I>
inline I own_column(const Entries& entries, const I* columns) {
  return columns[entries.live(0) ? entries.position(0) : entries.first];
}

// The entry that a lane has loaded the column of.
template <class Entries>
inline long live_entry(const Entries& entries, int lane) {
  return entries.first + lane < entries.last ? entries.first + lane : entries.first;
}

// Each thread gets the dot product of `row` with the row that its entry names. Four are summed
// across the group together, which takes far fewer shuffles than one at a time.
template <class T, class Threads, class I, class Columns, class Gathered>
inline Slice<T, 1> dots(const Positions<T, Threads, 1, 1>& entries, const I* columns,
                        const Columns& positions, const typename Columns::Values& row,
                        Gathered gathered) {
  const int count = live_entries(entries, Threads::size), lane = Threads::lane();
  const I column = own_column(entries, columns);
  T mine = 0;
  for (int base = 0; base < count; base += 4) {
    T parts[4];
#pragma unroll
    for (int u = 0; u < 4; ++u) {
      const auto x =
          gathered(long(Threads::from_lane(column, base + u)), live_entry(entries, base + u));
      parts[u] = 0;
#pragma unroll
      for (int n = 0; n < Columns::count; ++n)
        parts[u] = positions.live(n) ? math::fma(row[n], x[n], parts[u]) : parts[u];
    }
    const bool odd = lane & 1, upper = lane & 2;
    const T low = (odd ? parts[1] : parts[0]) + Threads::from_partner(odd ? parts[0] : parts[1], 1);
    const T high =
        (odd ? parts[3] : parts[2]) + Threads::from_partner(odd ? parts[2] : parts[3], 1);
    T sum = (upper ? high : low) + Threads::from_partner(upper ? low : high, 2);
#pragma unroll
    for (int distance = 4; distance < Threads::size; distance *= 2)
      sum += Threads::from_partner(sum, distance);
    if (lane / 4 * 4 == base) mine = sum;
  }
  return {{mine}};
}

// Adds each entry's weight times the row that it names, or takes the extreme of those rows. Narrow
// rows are loaded four at a time.
template <class Op, class T, int N, class Threads, class I, class Gathered>
inline void accumulate(Slice<T, N>& sums, const Positions<T, Threads, 1, 1>& entries,
                       const I* columns, Slice<T, 1> weights, Gathered gathered) {
  constexpr int together = N * sizeof(T) <= 32 ? 4 : 1;
  const int count = live_entries(entries, Threads::size);
  const I column = own_column(entries, columns);
  for (int base = 0; base < count; base += together) {
    Slice<T, N> rows[together];
#pragma unroll
    for (int u = 0; u < together; ++u) {
      rows[u] = gathered(long(Threads::from_lane(column, base + u)), live_entry(entries, base + u));
    }
#pragma unroll
    for (int u = 0; u < together; ++u) {
      const T weight = Threads::from_lane(weights[0], base + u);
#pragma unroll
      for (int n = 0; n < N; ++n) {
        const T next = Op::identity == 0 ? math::fma(weight, rows[u][n], sums[n])
                                         : Op::combine(sums[n], rows[u][n]);
        sums[n] = base + u < count ? next : sums[n];
      }
    }
  }
}

// What turns a sum of exp(x - from) into one of exp(x - to).
template <class T>
inline T rebased(T from, T to) {
  return from == to ? T(1) : math::exp(from - to);
}

// Raises a running maximum to cover `x`, and returns the factor for the sums so far.
template <class T, class Entries>
inline T raise_peak(T& peak, const Entries& entries, const typename Entries::Values& x) {
  const T before = peak;
  peak = Peak::combine(peak, entries.template reduce<Peak>(x));
  return rebased(before, peak);
}

// The records that a long row's pieces left. `factor(record)` rescales one.
template <class T, class Threads, long Width>
struct Pieces {
  T* own() const { return records + item.piece * Width; }

  template <class Op, class Factor>
  T merged(long offset, Factor factor) const {
    double x = Op::identity;
#pragma unroll 1
    for (long piece = item.first_piece + Threads::lane(); piece < item.last_piece;
         piece += Threads::size) {
      const T* record = records + piece * Width;
      x = Op::combine(x, double(record[offset] * factor(record)));
    }
    return T(Threads::template reduce<Op>(x));
  }

  template <class Op, class Columns, class Factor>
  typename Columns::Values merged_row(const Columns& positions, long offset, Factor factor) const {
    auto sums = positions.splat(T(Op::identity));
#pragma unroll 2
    for (long piece = item.first_piece; piece < item.last_piece; ++piece) {
      const T* record = records + piece * Width;
      const T scale = factor(record);
      const auto x = positions.load(record + offset);
      sums = positions.map([&](int n) {
        return Op::identity == 0 ? math::fma(x[n], scale, sums[n]) : Op::combine(sums[n], x[n]);
      });
    }
    return sums;
  }

  T* records;
  const Item& item;
};

// Adds up the groups' records for each column of each matrix, a warp to a column.
template <class T>
inline void store_column_sums(const GpuWork& work, const GpuOperand& out, long record_width,
                              long offset, long width) {
  using Warp = Group<32>;
  const long each = work.records / work.segments, warps = long(gridDim.x) * blockDim.x / 32;
  for (long n = (long(blockIdx.x) * blockDim.x + threadIdx.x) / 32; n < work.segments * width;
       n += warps) {
    const T* first = (const T*)work.totals + n / width * each * record_width + offset + n % width;
    double sum = 0;
    for (long record = Warp::lane(); record < each; record += 32)
      sum += first[record * record_width];
    sum = Warp::reduce<Sum>(sum);
    if (Warp::leads()) ((T*)out.data)[n / width * out.batch + n % width * out.col] = T(sum);
  }
}

}  // namespace dsl::detail::prelude
