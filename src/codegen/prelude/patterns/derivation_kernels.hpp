// Kernels that make patterns and index maps from patterns. An item is an entry, which finds its row
// by bisection, or else a row whose entries it does not go through. So hubs delay nothing.
#pragma once

#include "codegen/prelude/patterns/index_abi.hpp"

namespace dsl::detail::prelude {

struct FindSegments {
  void operator()(long key) const { offsets.set(key, sorted_keys.lower_bound(0, count, key)); }

  GpuIndices sorted_keys;
  long count;
  GpuIndices offsets;
};

// The vendor's transpose of `a`, whose rows are in order if their sources rise.
struct VendorTranspose {
  GpuCsr a, to;
  GpuIndices sources, spare;
  long* is_unsorted;  // starts as 0
};

struct CheckTransposedRows {
  void operator()(long entry) const {
    const bool falls = entry > 0 && of.sources[entry] <= of.sources[entry - 1];
    if (falls && of.to.offsets[of.to.row_of(entry)] != entry) *of.is_unsorted = 1;
  }

  VendorTranspose of;
};

// These two sort them if it has objected. They are slow on a long row, but need no more memory and
// no word from the host.
struct RankTransposedRows {
  void operator()(long entry) const {
    if (*of.is_unsorted == 0) return;
    const long row = of.to.row_of(entry), source = of.sources[entry];
    long place = of.to.offsets[row];
    for (long other = place, end = of.to.offsets[row + 1]; other < end; ++other)
      place += of.sources[other] < source ? 1 : 0;
    of.spare.set(place, source);
  }

  VendorTranspose of;
};

struct RelistTransposedRows {
  void operator()(long entry) const {
    if (*of.is_unsorted == 0) return;
    of.sources.set(entry, of.spare[entry]);
    of.to.columns.set(entry, of.a.row_of(of.spare[entry]));
  }

  VendorTranspose of;
};

// The positions of `a` that lie in a band, after moving them up and left.
struct Window {
  GpuCsr a;
  long top, left;
  GpuBand band;
  GpuIndices starts;  // in `a`, of each row
};

struct CountWindow {
  void operator()(long row) const {
    const long from = of.top + row;
    if (from < 0 || from >= of.a.rows) return counts.set(row, 0);
    const long start = of.a.lower_bound(from, of.left + of.band.first(row));
    of.starts.set(row, start);
    counts.set(row, of.a.lower_bound(from, of.left + of.band.last(row)) - start);
  }

  Window of;
  GpuIndices counts;
};

struct ListWindow {
  void operator()(long entry) const {
    const long row = to.row_of(entry), source = of.starts[row] + entry - to.offsets[row];
    to.columns.set(entry, of.a.columns[source] - of.left);
    if (sources.data != nullptr) sources.set(entry, source);
  }

  Window of;
  GpuCsr to;
  GpuIndices sources;
};

// A merge keeps some of three kinds of position: those that only `a` has, only `b`, and both.
struct Merging {
  // How many it keeps before the place where so many entries of each are behind.
  long kept_before(long at_a, long at_b) const {
    const long both = shared[at_a];
    return keeps_a * (at_a - both) + keeps_b * (at_b - both) + keeps_both * both;
  }

  GpuCsr a, b;
  GpuIndices shared;  // before each entry of `a`, how many `b` has too
  long keeps_a, keeps_b, keeps_both;
};

struct MarkShared {
  void operator()(long entry) const {
    of.shared.set(entry, of.b.find(of.a.row_of(entry), of.a.columns[entry]) >= 0 ? 1 : 0);
  }

  Merging of;
};

struct CountMerged {
  void operator()(long row) const { counts.set(row, start(row + 1) - start(row)); }
  long start(long row) const { return of.kept_before(of.a.offsets[row], of.b.offsets[row]); }

  Merging of;
  GpuIndices counts;
};

// Its items are the entries of `a`, and then those of `b` if it keeps any of its own.
struct ListMerged {
  void operator()(long item) const {
    item < of.a.entries ? place_from_a(item) : place_from_b(item - of.a.entries);
  }

  void place_from_a(long at_a) const {
    const bool is_shared = of.shared[at_a + 1] != of.shared[at_a];
    if ((is_shared ? of.keeps_both : of.keeps_a) == 0) return;
    const long col = of.a.columns[at_a], at_b = of.b.lower_bound(of.a.row_of(at_a), col);
    place(of.kept_before(at_a, at_b), col, at_a, is_shared ? at_b : -1);
  }

  void place_from_b(long at_b) const {
    const long row = of.b.row_of(at_b), col = of.b.columns[at_b], at_a = of.a.lower_bound(row, col);
    if (!of.a.holds_at(at_a, row, col)) place(of.kept_before(at_a, at_b), col, -1, at_b);
  }

  void place(long entry, long col, long at_a, long at_b) const {
    if (columns.data != nullptr) columns.set(entry, col);
    if (from_a.data != nullptr) from_a.set(entry, at_a), from_b.set(entry, at_b);
  }

  Merging of;
  GpuIndices columns, from_a, from_b;
};

// A part of a stack, after those to its left.
struct StackedPart {
  GpuCsr part;
  long top, left;
  GpuIndices starts;  // of each of its rows, within the stack's
};

struct CountPart {
  void operator()(long row) const {
    const long before = counts[of.top + row];
    of.starts.set(row, before);
    counts.set(of.top + row, before + of.part.length(row));
  }

  StackedPart of;
  GpuIndices counts;
};

struct ListPart {
  void operator()(long entry) const {
    const long row = of.part.row_of(entry);
    to.columns.set(to.offsets[of.top + row] + of.starts[row] + entry - of.part.offsets[row],
                   of.part.columns[entry] + of.left);
  }

  StackedPart of;
  GpuCsr to;
};

// Positions in order, of which some may be equal. A list of keys has no `rows`.
struct SortedPositions {
  GpuIndices rows, columns;
  long count;
  GpuIndices ranks;  // before each, how many differ from the one before them
};

struct MarkDistinct {
  void operator()(long at) const {
    const bool repeats = at > 0 && of.columns[at] == of.columns[at - 1] &&
                         (of.rows.data == nullptr || of.rows[at] == of.rows[at - 1]);
    of.ranks.set(at, repeats ? 0 : 1);
  }

  SortedPositions of;
};

struct CountDistinct {
  void operator()(long row) const { counts.set(row, start(row + 1) - start(row)); }
  long start(long row) const { return of.ranks[of.rows.lower_bound(0, of.count, row)]; }

  SortedPositions of;
  GpuIndices counts;
};

// It has an item more than there are positions, which ends `firsts`.
struct ListDistinct {
  void operator()(long at) const {
    const long entry = of.ranks[at];
    if (at < of.count && of.ranks[at + 1] == entry) return;
    firsts.set(entry, at);
    if (at < of.count) columns.set(entry, of.columns[at]);
  }

  SortedPositions of;
  GpuIndices columns, firsts;
};

struct RankColumns {
  void operator()(long entry) const {
    ranks.set(entry, among.ranks[among.columns.lower_bound(0, among.count, columns[entry])]);
  }

  GpuIndices columns;
  SortedPositions among;
  GpuIndices ranks;
};

// For each entry of `to`: that of `from` at the moved or the mirrored position, or -1.
struct MapEntries {
  void operator()(long entry) const {
    const long row = to.row_of(entry), col = to.columns[entry];
    map.set(entry, transposed != 0 ? from.find(col, row) : from.find(row + top, col + left));
  }

  GpuCsr from, to;
  long top, left, transposed;
  GpuIndices map;
};

// See `PatternOp::repeating` and `interleaved`.
struct ListByFormula {
  void operator()(long e) const {
    if (repeats != 0) return ids.set(e, e / down % extent);
    const long within = e % (down * across);
    ids.set(e, e - within + within % down * across + within / down);
  }

  long repeats, down, across, extent;
  GpuIndices ids;
};

// After a stable sort, the first of equal keys is the one that came first.
struct FindFirstPlaces {
  void operator()(long at) const {
    places.set(order[at], order[sorted_keys.lower_bound(0, at, sorted_keys[at])]);
  }

  GpuIndices sorted_keys, order, places;
};

struct MarkFirstUses {
  void operator()(long e) const { marks.set(e, places[e] == e ? 1 : 0); }

  GpuIndices places, marks;
};

struct ListFirstUses {
  void operator()(long e) const {
    if (to.length(e) > 0) to.columns.set(to.offsets[e], ids[e]);
  }

  GpuIndices ids;
  GpuCsr to;
};

}  // namespace dsl::detail::prelude
