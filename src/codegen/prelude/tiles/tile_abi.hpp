// What the runtime hands to a tile kernel, on every target.
#pragma once

namespace dsl::detail::prelude {

// The rows that go through their tiles together, and on the CPU the most columns of a tile.
inline constexpr int strip_rows = 32, gpu_strip_rows = 64, tile_cols = 96;

struct TileOperand {
  union {
    void* data;     // element (0, 0, 0)
    long offset;    // a generator's first position
    double number;  // on a GPU: a constant
  };
  long batch, row, col;  // strides; `row` is that of a sparse operand's entries
  long repeats;          // each of its matrices serves this many in a row
  long cols;
  const void* offsets;  // null if it is dense
  // If it is `implicit`, only the first column of each row, which the others follow.
  const void* columns;
  int wide, implicit;
};

// Columns of a strip: whole tiles that the mask fills, or one that it fills in part. Such a tile
// has a word for each column, with a bit for each row.
struct TileRun {
  long first, last;
  long words;  // where those start, or -1
};

struct TileDomain {
  long batch, rows, cols;
  const long* strips;  // the first run of each, and then the end; null if there is no mask
  const TileRun* runs;
  const unsigned long long* words;
};

// Calls `body(first column, columns, words or null)` for each tile that a strip occupies.
template <class Body>
inline void for_tiles(const TileDomain& domain, long strip, int most_cols, Body body) {
  const long end = domain.strips ? domain.strips[strip + 1] : 1;
  for (long at = domain.strips ? domain.strips[strip] : 0; at < end; ++at) {
    const TileRun run = domain.strips ? domain.runs[at] : TileRun{0, domain.cols, -1};
    for (long first = run.first; first < run.last; first += most_cols) {
      body(first, run.last - first < most_cols ? int(run.last - first) : most_cols,
           run.words < 0 ? nullptr : domain.words + run.words);
    }
  }
}

// One row of a sparse operand.
struct TileRow {
  TileRow() = default;
  TileRow(const TileOperand& of, long i)
      : begin(index(of, of.offsets, i)),
        end(index(of, of.offsets, i + 1)),
        shift(of.implicit ? index(of, of.columns, i) - begin : 0) {}

  long column(const TileOperand& of, long entry) const {
    return of.implicit ? entry + shift : index(of, of.columns, entry);
  }

  // The first entry whose column is at least `j`.
  long first_from(const TileOperand& of, long j) const {
    if (of.implicit) return j - shift < begin ? begin : j - shift > end ? end : j - shift;
    long first = begin;
    for (long last = end; first < last;) {
      const long middle = first + (last - first) / 2;
      const bool below = column(of, middle) < j;
      first = below ? middle + 1 : first;
      last = below ? last : middle;
    }
    return first;
  }

  static long index(const TileOperand& of, const void* indices, long at) {
    return of.wide ? ((const long*)indices)[at] : ((const int*)indices)[at];
  }

  long begin = 0, end = 0, shift = 0;
};

// On the CPU. A kernel that is given no scratch only notes how much it needs.
struct StripWork {
  TileDomain domain;
  const TileOperand* operands;
  long member, strip;
  long kept_bytes;    // the most of a value that may be kept from one phase to the next
  void* scratch;      // the thread's own
  void* column_sums;  // those of the strip's part, for each transposed product in turn
  long scratch_bytes;
};

}  // namespace dsl::detail::prelude
