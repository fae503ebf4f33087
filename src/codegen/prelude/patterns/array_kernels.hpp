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

// The first of the items that fail a test, in a word that starts as 0.
struct FirstFault {
  void note(long item) const {
    if (*(volatile long*)word < largest_index - item) raise_atomically(word, largest_index - item);
  }
  bool is_found() const { return *word != 0; }
  long item() const { return largest_index - *word; }

  long* word;
};

struct CompareIndices {
  void operator()(long at) const {
    if (a[at] != (b.data != nullptr ? b[at] : at)) fault.note(at);
  }

  GpuIndices a, b;  // with no `b`, each index is compared with its place
  FirstFault fault;
};

struct CheckExtent {
  void operator()(long at) const {
    if (ids[at] >= extent) fault.note(at);
  }

  GpuIndices ids;
  long extent;
  FirstFault fault;
};

// It also lists the rows' lengths, and says how many entries the offsets claim.
struct CheckOffsets {
  void operator()(long at) const {
    const long own = offsets[at], before = at > 0 ? offsets[at - 1] : 0;
    const bool is_good = at > 0 ? 0 <= before && before <= own : own == 0;
    if (!is_good) fault.note(at);
    if (at > 0) lengths.set(at - 1, is_good ? own - before : 0);
    if (at == rows) *entries = own;
  }

  GpuIndices offsets, lengths;
  long rows;
  long* entries;
  FirstFault fault;
};

// The host does not yet know how many entries there are, so each thread takes its share of them.
struct CheckColumns {
  void operator()(long thread) const {
    if (offsets_fault.is_found()) return;
    for (long entry = thread, end = a.offsets[a.rows]; entry < end; entry += threads) {
      const long col = a.columns[entry];
      const bool falls = entry > 0 && col <= a.columns[entry - 1];
      if (col < 0 || col >= cols || (falls && a.offsets[a.row_of(entry)] != entry))
        return fault.note(entry);
      counts.add(col);
    }
  }

  GpuCsr a;
  long cols, threads;
  ColumnCounts counts;
  FirstFault offsets_fault, fault;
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
