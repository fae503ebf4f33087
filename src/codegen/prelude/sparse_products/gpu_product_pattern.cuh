// The symbolic phase of sparse times sparse. Each kernel runs twice: to count the rows, and then,
// if it `Lists`, to write their columns. A row's terms decide who takes it:
//
//   one row of `b`     it is copied
//   few terms          an octet, with a hash table
//   some more          a warp, likewise, unless the table overflows
//   the rest (heavy)   a block, or one for each part of its columns, with bitmaps or hash tables
#pragma once

#include "codegen/prelude/sparse_products/gpu_column_sets.cuh"
#include "codegen/prelude/sparse_products/product_abi.hpp"

namespace dsl::detail::prelude {

inline constexpr long most_copied_terms = 1 << 17;
// Terms repeat columns, so a warp tries a row with more of them than its table holds.
inline constexpr long hoped_terms_per_column = 8;

template <class I>
inline bool is_copy(const ProductRow<I>& row) {
  return row.named.size() == 1 && !row.is_masked();
}

template <class I>
inline bool is_light(const ProductRow<I>& row, long terms) {
  if (is_copy(row)) return terms <= most_copied_terms;
  return row.named.size() <= most_light_sources &&
         terms <= hoped_terms_per_column * HashedColumns<Warp, I>::capacity;
}

// An octet counts them. It is 0 only for a row that has none.
template <class I>
inline long terms_in(const ProductRow<I>& row) {
  const long sources = row.named.size();
  if (sources == 0 || row.cols.size() == 0) return 0;
  if (sources == 1) return row.supplied_by(row.named.first, row.cols).size();
  const long step = (sources + most_light_sources - 1) / most_light_sources;
  long terms = 0;
  for (long source = Octet::lane() * step; source < sources; source += Octet::size * step)
    terms += row.supplied_by(row.named.first + source, row.cols).size();
  terms = Octet::reduce<Sum>(terms);
  return step == 1 ? terms : terms * step + sources;
}

// One thread leaves a heavy row to the blocks, in parts if it is large and there is room for them.
inline void set_aside(const HeavyRows& heavy, long row, long terms) {
  const long wanted = smaller_of(terms / terms_per_part, most_parts);
  const long first = wanted > 1 ? long(atomicAdd(&heavy.tallies->parts, (unsigned long long)wanted))
                                : heavy.part_room;
  const long parts = smaller_of(wanted, heavy.part_room - first);
  for (int part = 0; part < parts; ++part) heavy.parts[first + part] = {row, part, int(parts), 0};
  if (parts <= 0) heavy.rows[atomicAdd(&heavy.tallies->rows, 1ULL)] = row;
}

template <class Team, class I>
inline void count_light_row(SetMemory<I>& memory, const ProductRow<I>& row, long terms) {
  HashedColumns<Team, I> set(memory);
  const long count = is_copy(row) ? terms : set.gather(row, row.cols, terms);
  if (!Team::leads()) return;
  if (count == set.overflowed) return set_aside(row.args.heavy, row.i, terms);
  row.args.result.offsets.set(row.i, count);
}

template <class Team, class I>
inline void list_light_row(SetMemory<I>& memory, const ProductRow<I>& row) {
  const GpuCsr& result = row.args.result;
  const Range entries = entries_of(result, row.i);
  if (is_copy(row)) {
    const long first = row.supplied_by(row.named.first, row.cols).first;
#pragma unroll 4
    for (long n = Team::lane(); n < entries.size(); n += Team::size)
      result.columns.set(entries.first + n, row.supplied_column(first + n));
  } else if (HashedColumns<Team, I> set(memory);
             entries.size() > 0 && entries.size() <= set.capacity) {
    set.gather(row, row.cols, entries.size());
    set.list(result, entries.first);
  }
}

template <class Team, bool Lists, class I>
inline void take_light_row(SetMemory<I>& memory, const ProductRow<I>& row, long terms) {
  if constexpr (Lists) {
    list_light_row<Team>(memory, row);
  } else {
    count_light_row<Team>(memory, row, terms);
  }
}

// A warp looks at four rows, an octet to each.
template <class I, bool Lists>
inline void take_light_rows(const ProductPatternArguments& args) {
  __shared__ SetMemory<I> memory;
  for (long first = team_number<Warp>() * octets_per_warp; first < args.a.rows;
       first += team_count<Warp>() * octets_per_warp) {
    const long i = first + Warp::lane() / Octet::size;
    const ProductRow<I> row(args, i < args.a.rows ? i : first);
    const long terms = i < args.a.rows ? terms_in(row) : 0;
    bool needs_warp = false;
    if (terms > 0 && !is_light(row, terms)) {
      if (!Lists && Octet::leads()) set_aside(args.heavy, i, terms);
    } else if (terms > 0) {
      needs_warp = terms > HashedColumns<Octet, I>::capacity && (Lists || !is_copy(row));
      if (!needs_warp) take_light_row<Octet, Lists>(memory, row, terms);
    }
    for_each_asking_octet(needs_warp, [&](int lane) {
      take_light_row<Warp, Lists>(memory, ProductRow<I>(args, first + lane / Octet::size),
                                  Warp::from_lane(terms, lane));
    });
  }
}

// From the row's first column to its last.
template <class I>
inline Range span_of(const ProductRow<I>& row) {
  __shared__ Unsigned<I> lowest, highest;
  if (Block::leads()) lowest = ~Unsigned<I>(0), highest = 0;
  Block::sync();
  for (long entry = row.named.first + Block::lane(); entry < row.named.last; entry += Block::size) {
    const Range supplied = row.supplied_by(entry, row.cols);
    if (supplied.size() == 0) continue;
    atomicMin(&lowest, Unsigned<I>(row.supplied_column(supplied.first)));
    atomicMax(&highest, Unsigned<I>(row.supplied_column(supplied.last - 1)));
  }
  Block::sync();
  return lowest > highest ? Range{} : Range{long(lowest), long(highest) + 1};
}

template <class I>
inline Range columns_of_part(const ProductRow<I>& row, const RowPart& part) {
  const Range span = row.cols.size() <= MarkedColumns<I>::capacity ? row.cols : span_of(row);
  const long each = span.size() / part.parts, first = span.first + part.index * each;
  return {first, part.index + 1 == part.parts ? span.last : first + each};
}

// Goes through `cols` a stretch at a time, and returns how many of them the row has. A stretch
// narrows until its columns fit the hash table or are close enough for bitmaps, and widens again
// where they are few. So neither memory nor time follows the number of columns.
template <bool Lists, class I>
inline long take_columns(SetMemory<I>& memory, const ProductRow<I>& row, Range cols,
                         long first_entry) {
  constexpr long marked = MarkedColumns<I>::capacity, widest_for_bitmaps = 4 * marked;
  constexpr int hashed = HashedColumns<Block, I>::capacity, few = hashed / 16;
  long total = 0;
  for (long width = cols.size(); cols.size() > 0;) {
    const bool uses_bitmap = width <= widest_for_bitmaps;
    const Range stretch{cols.first, cols.first + (uses_bitmap && width > marked ? marked : width)};
    int count = 0;
    if (uses_bitmap) {
      MarkedColumns<I> set(memory, stretch);
      count = set.gather(row);
      if (Lists) set.list(row.args.result, first_entry + total);
    } else {
      HashedColumns<Block, I> set(memory);
      count = set.gather(row, stretch, hashed);
      if (count == set.overflowed) {
        width /= 2;
        continue;
      }
      if (Lists) set.list(row.args.result, first_entry + total);
    }
    total += count;
    cols.first = stretch.last;
    const int growth = count < few ? 2 : 1;
    width = width > cols.size() / growth ? cols.size() : width * growth;
  }
  return total;
}

inline void add_to_count(GpuIndices counts, long row, long count) {
  if (counts.wide) {
    atomicAdd((unsigned long long*)counts.data + row, (unsigned long long)count);
  } else {
    atomicAdd((int*)counts.data + row, int(count));
  }
}

inline long next_ticket(unsigned long long* tickets) {
  __shared__ long ticket;
  Block::sync();
  if (Block::leads()) ticket = long(atomicAdd(tickets, 1ULL));
  Block::sync();
  return ticket;
}

// Each block takes the next part or row when it is free. Parts come first, as they take longest.
template <class I, bool Lists>
inline void take_heavy_rows(const ProductPatternArguments& args) {
  __shared__ SetMemory<I> memory;
  const HeavyRows& heavy = args.heavy;
  const long parts = smaller_of(heavy.tallies->parts, heavy.part_room), rows = heavy.tallies->rows;
  if (blockIdx.x >= parts + rows) return;
  for (long n; (n = next_ticket(&heavy.tallies->tickets[Lists])) < parts + rows;) {
    const RowPart part = n < parts ? heavy.parts[n] : RowPart{heavy.rows[n - parts], 0, 1, 0};
    const ProductRow<I> row(args, part.row);
    long first_entry = Lists ? entries_of(args.result, part.row).first : 0;
    for (long earlier = n - part.index; Lists && earlier < n; ++earlier)
      first_entry += heavy.parts[earlier].count;
    const long count = take_columns<Lists>(memory, row, columns_of_part(row, part), first_entry);
    if (Lists) continue;
    Block::sync();  // all have read the part
    if (!Block::leads()) continue;
    add_to_count(args.result.offsets, part.row, count);
    if (n < parts) heavy.parts[n].count = count;
  }
}

}  // namespace dsl::detail::prelude
