// Kernels that copy, list, order and check a pattern's arrays.
#pragma once

#include "codegen/prelude/gpu_abi.hpp"
#include "codegen/prelude/patterns/index_abi.hpp"

namespace dsl::detail::prelude {

// With no `from` it counts, and with no `places` it takes `from` in order.
struct GatherIndices {
  void operator()(long at) const {
    const long place = places.data != nullptr ? places[at] : at;
    to.set(start + at, from.data != nullptr ? from[place] : place);
  }

  GpuIndices from, places, to;
  long start;
};

struct ListRows {
  void operator()(long entry) const { rows.set(start + entry, a.row_of(entry)); }

  GpuCsr a;
  GpuIndices rows;
  long start;
};

struct ListLengths {
  void operator()(long row) const { lengths.set(row, offsets[row + 1] - offsets[row]); }

  GpuIndices offsets, lengths;
};

struct CountBandRows {
  void operator()(long row) const { counts.set(row, band.last(row) - band.first(row)); }

  GpuBand band;
  GpuIndices counts;
};

struct ListBandColumns {
  void operator()(long entry) const {
    const long row = to.row_of(entry);
    to.columns.set(entry, band.first(row) + entry - to.offsets[row]);
  }

  GpuBand band;
  GpuCsr to;
};

// Where there are more columns than counts, some share one.
struct ColumnCounts {
  void add(long col) const { add_atomically(counts + (col < size ? col : col % size), 1); }

  long* counts;
  long size;
};

struct CountColumns {
  void operator()(long entry) const { counts.add(columns[entry]); }

  GpuIndices columns;
  ColumnCounts counts;
};

// A check sets its `fault` to 1 if any item fails.

struct CompareIndices {
  void operator()(long at) const {
    if (a[at] != b[at]) *fault = 1;
  }

  GpuIndices a, b;
  long* fault;
};

struct CheckExtent {
  void operator()(long at) const {
    if (ids[at] >= extent) *fault = 1;
  }

  GpuIndices ids;
  long extent;
  long* fault;
};

// It also lists the rows' lengths, and says how many entries there are, up to `a.entries`.
struct CheckOffsets {
  void operator()(long at) const {
    const long own = a.offsets[at], before = at > 0 ? a.offsets[at - 1] : 0;
    const bool is_good = at > 0 ? 0 <= before && before <= own && own <= a.entries : own == 0;
    if (!is_good) *fault = 1;
    if (at > 0) lengths.set(at - 1, is_good ? own - before : 0);
    if (at == a.rows) *entries = own;
  }

  GpuCsr a;
  GpuIndices lengths;
  long *entries, *fault;
};

// The host does not yet know how many entries there are, so each thread takes its share of them.
struct CheckColumns {
  void operator()(long thread) const {
    if (*offsets_fault != 0) return;
    for (long entry = thread, end = a.offsets[a.rows]; entry < end; entry += threads) {
      const long col = a.columns[entry];
      const bool falls = entry > 0 && col <= a.columns[entry - 1];
      if (col < 0 || col >= cols || (falls && a.offsets[a.row_of(entry)] != entry)) {
        *fault = 1;
      } else {
        counts.add(col);
      }
    }
  }

  GpuCsr a;
  long cols, threads;
  ColumnCounts counts;
  const long* offsets_fault;
  long* fault;
};

// Rows within a power of two have one class. The longest come first, and those that are cut last.
struct ClassifyRows {
  void operator()(long row) const {
    long length = offsets[row + 1] - offsets[row], own = cut_class;
    if (length <= piece_length) {
      for (--own; length > 0; length /= 2) --own;
    }
    classes.set(row, own);
  }

  GpuIndices offsets, classes;
  long piece_length, cut_class;
};

struct CountPieces {
  void operator()(long at) const { counts.set(at, (a.length(rows[at]) - 1) / piece_length + 1); }

  GpuCsr a;
  const long* rows;
  long piece_length;
  GpuIndices counts;
};

// The pieces of the long rows, and then a record for each of those.
struct ListPieces {
  void operator()(long item) const {
    const long at = item < pieces ? firsts.segment_of(item, long_rows) : item - pieces;
    GpuPiece piece{rows[at], firsts[at], firsts[at + 1], 0, 0};
    if (item < pieces) {
      piece.begin = a.offsets[piece.row] + (item - piece.first_piece) * piece_length;
      piece.count = smaller_of(piece_length, a.offsets[piece.row + 1] - piece.begin);
    }
    table[item] = piece;
  }

  GpuCsr a;
  const long* rows;
  GpuIndices firsts;
  long long_rows, pieces, piece_length;
  GpuPiece* table;
};

}  // namespace dsl::detail::prelude
