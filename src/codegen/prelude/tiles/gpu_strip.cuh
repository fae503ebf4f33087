// A block's strip of rows, the share of each tile that a thread holds, and reductions along rows.
//
// A warp has 16 rows, and a tile is laid out as tensor cores leave their sums: four neighbouring
// threads share two rows, 8 apart, and each holds two neighbouring columns in every 8.
#pragma once

#include "codegen/prelude/gpu_abi.hpp"
#include "codegen/prelude/gpu_group.cuh"
#include "codegen/prelude/tiles/tile_abi.hpp"

namespace dsl::detail::prelude {

static_assert(gpu_strip_rows == threads_per_block / 32 * 16);

template <int Operands>
struct TileArguments {
  TileDomain domain;
  TileOperand operands[Operands];
};

using Quad = Group<4, in_step>;

template <class T>
using RowValues = Slice<T, 2>;

template <class F>
inline auto per_row(F value) {
  return RowValues<decltype(value(0))>{{value(0), value(1)}};
}

// Where a thread's `n`th element lies: in which of its two rows, and in which column.
inline int side_of(int n) { return n / 2 % 2; }
inline int place_of(int n) { return n / 4 * 8 + Quad::lane() * 2 + n % 2; }

inline int at_most(int most, long count) { return count < most ? int(count) : most; }

struct Strip {
  // The last strips go first, as a causal mask gives them the most work.
  explicit Strip(const TileDomain& domain) {
    const unsigned strips = (domain.rows + gpu_strip_rows - 1) / gpu_strip_rows;
    const unsigned parts = gridDim.x / strips / unsigned(domain.batch);
    part = blockIdx.x % parts;
    index = strips - 1 - blockIdx.x / parts % strips;
    member = blockIdx.x / parts / strips;
    count = at_most(gpu_strip_rows, domain.rows - first());
  }

  long first() const { return long(index) * gpu_strip_rows; }
  static int place(int side) { return threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4 + 8 * side; }
  // Threads past the end read the last row, and store nothing.
  long row(int side) const { return first() + at_most(count - 1, place(side)); }
  bool has(int side) const { return place(side) < count; }
  bool stores(int side) const { return part == 0 && has(side); }

  unsigned member, index;
  unsigned part;  // each sums other columns of the products; the first stores all other results
  int count;
};

template <int Cols>
struct StripTile {
  static constexpr int cols = Cols, size = Cols / 2;
  template <class T>
  using Values = Slice<T, size>;

  StripTile(long first_column, int columns, const unsigned long long* mask_words)
      : first(first_column), count(columns), words(mask_words) {
    if (is_whole()) return;
#pragma unroll
    for (int n = 0; n < size; ++n) absent |= unsigned(!holds(side_of(n), place_of(n))) << n;
  }

  bool is_whole() const { return !words && count == Cols; }
  bool holds(int side, int place) const {
    return place < count && (!words || (words[place] >> Strip::place(side) & 1) != 0);
  }
  // Places past the end read the last column.
  long column(int n) const { return first + at_most(count - 1, place_of(n)); }

  // In place, since what a value is outside the mask matters to nobody.
  template <class T>
  void fill_outside(Values<T>& x, T filler) const {
    if (is_whole()) return;
#pragma unroll
    for (int n = 0; n < size; ++n) x[n] = absent >> n & 1 ? filler : x[n];
  }

  // Over this thread's entries of each row.
  template <class Op, class T>
  RowValues<T> fold(Values<T>& x) const {
    fill_outside(x, T(Op::identity));
    RowValues<T> folded = {{T(Op::identity), T(Op::identity)}};
#pragma unroll
    for (int n = 0; n < size; ++n) folded[side_of(n)] = Op::combine(folded[side_of(n)], x[n]);
    return folded;
  }

  long first;
  int count;
  const unsigned long long* words;
  unsigned absent = 0;  // a bit for each of this thread's elements
};

template <class Tile, class Body>
inline void for_strip_tiles(const TileDomain& domain, const Strip& strip, Body body) {
  for_tiles(domain, strip.index, Tile::cols,
            [&](long first, int count, const unsigned long long* words) {
              body(Tile(first, count, words));
            });
}

// Tiles are combined in `double`, which keeps a long sum of floats accurate.
template <class Op, class T>
struct RowReduction {
  void rescale(const RowValues<T>& by) {
    so_far = per_row([&](int side) { return so_far[side] * by[side]; });
  }

  template <class Tile>
  void add(const Tile& tile, Slice<T, Tile::size>& x) {
    const RowValues<T> folded = tile.template fold<Op>(x);
    so_far = per_row([&](int side) { return Op::combine(so_far[side], double(folded[side])); });
  }

  RowValues<T> result() const {
    return per_row([&](int side) { return T(Quad::reduce<Op>(so_far[side])); });
  }

  RowValues<double> so_far = {{Op::identity, Op::identity}};
};

// All four threads of a row know its running maximum after each tile.
template <class Op, class T, class Tile>
inline void raise_maximum(RowValues<T>& maximum, const Tile& tile, Slice<T, Tile::size>& x) {
  const RowValues<T> folded = tile.template fold<Op>(x);
  maximum =
      per_row([&](int side) { return Op::combine(maximum[side], Quad::reduce<Op>(folded[side])); });
}

// Returns what turns a sum of exp(x - shift) into one of exp(x - to). A shift falls only from the 0
// that stands in for a maximum of -inf, when the sum is 0 and must not meet an infinite factor.
template <class T>
inline RowValues<T> move_shift(RowValues<T>& shift, const RowValues<T>& to) {
  const RowValues<T> factor =
      per_row([&](int side) { return math::exp(math::minimum(shift[side] - to[side], T(0))); });
  shift = to;
  return factor;
}

}  // namespace dsl::detail::prelude
