// The operands of a tile kernel, each as the one matrix that a block reads or writes.
#pragma once

#include "codegen/prelude/tiles/gpu_strip.cuh"

namespace dsl::detail::prelude {

inline long member_of(const TileOperand& of, const Strip& strip) {
  return strip.member / unsigned(of.repeats);
}

template <class Stored>
struct DenseOperand {
  Stored& operator()(long i, long j) const { return data[i * row + j * col]; }

  template <class T>
  void store_rows(const Strip& strip, const RowValues<T>& x) const {
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      if (Quad::leads() && strip.stores(side)) (*this)(strip.row(side), 0) = Stored(x[side]);
    }
  }

  Stored* data;
  long row, col, cols;
};

template <class Stored>
inline DenseOperand<Stored> in_memory(const TileOperand& of, const Strip& strip) {
  return {(Stored*)of.data + member_of(of, strip) * of.batch, of.row, of.col, of.cols};
}

// Every element is the number that came with the launch.
inline DenseOperand<const double> from_host(const TileOperand& of) {
  return {&of.number, 0, 0, of.cols};
}

// A generator's positions may wrap around, which only unsigned arithmetic allows.
struct PositionsOperand {
  PositionsOperand(const TileOperand& of, const Strip& strip)
      : first(of.offset + (unsigned long)member_of(of, strip) * of.batch),
        row(of.row),
        col(of.col) {}

  unsigned long operator()(long i, long j) const { return first + i * row + j * col; }

  unsigned long first, row, col;
};

// The entries that a sparse row has in a tile. Its four threads find them together.
struct EntriesInTile {
  EntriesInTile(const TileOperand& of, long i, long first_column, int columns) {
    const TileRow row(of, i);
    first = row.first_from(of, first_column);
#pragma unroll 1
    for (long entry = first + Quad::lane(); entry < row.end; entry += Quad::size) {
      const long place = row.column(of, entry) - first_column;
      if (place >= columns) break;
      places |= 1ULL << place;
    }
    places = Quad::reduce<Sum>(places);
  }

  bool has(int place) const { return (places >> place & 1) != 0; }
  long entry(int place) const { return first + __popcll(places & ((1ULL << place) - 1)); }

  long first;
  unsigned long long places = 0;
};

template <class Stored>
struct SparseOperand {
  Stored operator()(long i, long j) const {
    const TileRow row(of, i);
    const long entry = row.first_from(of, j);
    return entry < row.end && row.column(of, entry) == j ? values(entry, 0) : Stored();
  }

  template <class T, class Tile>
  Slice<T, Tile::size> load(const Strip& strip, const Tile& tile) const {
    Slice<T, Tile::size> x = {};
    for_entries(strip, tile, [&](int n, const Stored& stored) { x[n] = T(stored); });
    return x;
  }

  template <class T, class Tile>
  void store(const Strip& strip, const Tile& tile, const Slice<T, Tile::size>& x) const {
    for_entries(strip, tile, [&](int n, Stored& stored) {
      if (strip.stores(side_of(n))) stored = Stored(x[n]);
    });
  }

  template <class Tile, class Body>
  void for_entries(const Strip& strip, const Tile& tile, Body body) const {
    const auto rows = per_row(
        [&](int side) { return EntriesInTile(of, strip.row(side), tile.first, tile.count); });
#pragma unroll
    for (int n = 0; n < Tile::size; ++n) {
      const EntriesInTile& row = rows[side_of(n)];
      if (row.has(place_of(n))) body(n, values(row.entry(place_of(n)), 0));
    }
  }

  const TileOperand& of;
  DenseOperand<Stored> values;  // a column, with a row for each entry
};

template <class Stored>
inline SparseOperand<Stored> with_pattern(const TileOperand& of, DenseOperand<Stored> values) {
  return {of, values};
}

}  // namespace dsl::detail::prelude
