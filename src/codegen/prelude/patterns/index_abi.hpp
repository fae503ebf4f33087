// Index arrays and patterns, as the kernels that build patterns take them. Such a kernel is a
// structure that the host fills in, and that a GPU calls once for each item of its work.
#pragma once

namespace dsl::detail::prelude {

inline constexpr long largest_index = 0x7fffffffffffffff;

// Only a GPU defines these.
void add_atomically(long* total, long x);
void raise_atomically(long* most, long x);
void set_bits_atomically(unsigned long long* word, unsigned long long bits);

inline long smaller_of(long a, long b) { return a < b ? a : b; }
inline long larger_of(long a, long b) { return a < b ? b : a; }
// `a` is not negative.
inline long capped_sum(long a, long b) { return b > largest_index - a ? largest_index : a + b; }

// The width is not a type, so that one compilation serves every mix of widths.
struct GpuIndices {
  long operator[](long at) const { return wide != 0 ? ((long*)data)[at] : ((int*)data)[at]; }

  void set(long at, long value) const {
    if (wide != 0) {
      ((long*)data)[at] = value;
    } else {
      ((int*)data)[at] = int(value);
    }
  }

  // The first place in a sorted stretch that holds at least `value`.
  long lower_bound(long first, long last, long value) const {
    while (first < last) {
      const long middle = first + (last - first) / 2;
      const bool below = (*this)[middle] < value;
      first = below ? middle + 1 : first;
      last = below ? last : middle;
    }
    return first;
  }

  // Of the offsets of so many segments: the one that holds an item.
  long segment_of(long item, long segments) const { return lower_bound(1, segments, item + 1) - 1; }

  void* data;  // null for an array that is left out
  long wide;
};

struct GpuCsr {
  long length(long row) const { return offsets[row + 1] - offsets[row]; }
  long row_of(long entry) const { return offsets.segment_of(entry, rows); }

  // The first entry of the row whose column is at least `col`.
  long lower_bound(long row, long col) const {
    return columns.lower_bound(offsets[row], offsets[row + 1], col);
  }
  bool holds_at(long entry, long row, long col) const {
    return entry < offsets[row + 1] && columns[entry] == col;
  }
  // The entry at a position, or -1.
  long find(long row, long col) const {
    if (row < 0 || row >= rows) return -1;
    const long entry = lower_bound(row, col);
    return holds_at(entry, row, col) ? entry : -1;
  }

  GpuIndices offsets, columns;
  long rows, entries;
};

// See runtime/patterns/band.hpp.
struct GpuBand {
  long first(long row) const {
    return smaller_of(larger_of(capped_sum(row, lowest), corner(row, 0, 0)), cols);
  }
  long last(long row) const {
    return larger_of(first(row), smaller_of(capped_sum(row + 1, highest), corner(row, 1, cols)));
  }
  long corner(long row, long after, long without_blocks) const {
    return corners.data != nullptr ? corners[corners.segment_of(row, blocks) + after]
                                   : without_blocks;
  }

  long cols, lowest, highest;
  GpuIndices corners;
  long blocks;
};

template <class Body>
struct ItemArguments {
  long items;
  Body body;
};

// The threads of the kernels below work together, so their items are whole blocks of threads.

// A block takes a tile.
struct ScanTiles {
  void operator()(long thread) const;

  GpuIndices values;
  long count, tile_length;
  long* tile_sums;
  long only_sums;  // this launch fills those in, and the next one reads them
  long* total;     // may be null
};

// Of rows, or of columns.
struct MeasureLines {
  void operator()(long thread) const;

  GpuIndices lengths;
  long lines, threads, piece_length;
  long *longest, *long_lines, *pieces;
};

inline constexpr int most_digit_bits = 8;

// One pass of a radix sort, in which a warp takes a tile.
struct SortPass {
  void operator()(long thread) const;

  GpuIndices keys, order;  // without an order, each key's place is its own
  GpuIndices sorted_keys, sorted_order;
  GpuIndices places;  // for each digit and each tile
  long count, tile_length, tiles, shift, bits;
  long only_counts;  // this launch counts into `places`, which are scanned before the next
};

}  // namespace dsl::detail::prelude
