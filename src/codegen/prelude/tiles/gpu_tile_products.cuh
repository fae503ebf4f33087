// The two products of a tile kernel, without tensor cores: dots that make a tile, and a tile times
// a factor.
#pragma once

#include "codegen/prelude/tiles/gpu_staging.cuh"

namespace dsl::detail::prelude {

// Takes `Depth` columns of both operands at a time. The terms are added in order, so the kernel of
// the transposed matrix gets the same bits, which a gradient needs to find a maximum again.
template <class Tile, class T, int Depth, class Left, class Right>
struct PlainDots {
  struct Shared {
    Staged<T, gpu_strip_rows, Depth> left;
    Staged<T, Tile::cols, Depth> right;
  };

  Slice<T, Tile::size> operator()(const Tile& tile) const {
    Slice<T, Tile::size> x = {};
#pragma unroll 1
    for (long from = 0; from < left.cols; from += Depth) {
      restage([&] {
        shared.left.fill(left, strip.first(), strip.count, from);
        shared.right.fill(right, tile.first, tile.count, from);
      });
      const int depth = at_most(Depth, left.cols - from);
#pragma unroll 1
      for (int k = 0; k < depth; k += WideRun<T>::length) add_run(x, k);
    }
    return x;
  }

  void add_run(Slice<T, Tile::size>& x, int k) const {
    const auto rows = per_row([&](int side) { return shared.left.run_at(Strip::place(side), k); });
#pragma unroll
    for (int n = 0; n < Tile::size; ++n) {
      const WideRun<T> column = shared.right.run_at(place_of(n), k);
#pragma unroll
      for (int u = 0; u < WideRun<T>::length; ++u)
        x[n] = math::fma(rows[side_of(n)].at[u], column.at[u], x[n]);
    }
  }

  Shared& shared;
  const Strip& strip;
  DenseOperand<Left> left;
  DenseOperand<Right> right;
};

// A thread's share of `Width` columns of a product, laid out as a tile is. `InRuns` keeps a long
// sum accurate: after each run of terms it is moved aside, and starts again from 0.
template <class T, int Width, bool InRuns>
struct ProductSums {
  static constexpr int size = Width / 2, terms_in_run = 512;

  static long first_column(const Strip& strip) { return long(strip.part) * Width; }

  void rescale(const RowValues<T>& by) {
#pragma unroll
    for (int n = 0; n < size; ++n) recent[n] *= by[side_of(n)];
    earlier_scale = per_row([&](int side) { return earlier_scale[side] * by[side]; });
  }

  // `Masked` leaves out the terms that the mask lacks, where a weight of 0 would let a NaN through.
  template <bool Masked, class Tile, class Weights, class Factor>
  void add_terms(const Tile& tile, const Weights& weights, const Factor& factor) {
#pragma unroll 1
    for (int j = 0; j < tile.count; ++j) {
      const auto weight = per_row([&](int side) { return weights.at[Strip::place(side)][j]; });
      const auto counts = per_row([&](int side) { return !Masked || tile.holds(side, j); });
#pragma unroll
      for (int n = 0; n < size; ++n) {
        const T next = math::fma(weight[side_of(n)], T(factor.at[j][place_of(n)]), recent[n]);
        recent[n] = counts[side_of(n)] ? next : recent[n];
      }
    }
  }

  void end_tile(int terms) {
    recent_terms += InRuns ? terms : 0;
    if (recent_terms < terms_in_run) return;
#pragma unroll
    for (int n = 0; n < size; ++n) {
      earlier[n] = total(n);
      recent[n] = 0;
    }
    earlier_scale = {{1, 1}};
    recent_terms = 0;
  }

  T total(int n) const {
    return InRuns ? math::fma(earlier[n], earlier_scale[side_of(n)], recent[n]) : recent[n];
  }

  template <class Stored>
  void store(const DenseOperand<Stored>& out, const Strip& strip, const RowValues<T>& scale) const {
#pragma unroll
    for (int n = 0; n < size; ++n) {
      const int side = side_of(n);
      const long j = first_column(strip) + place_of(n);
      if (strip.has(side) && j < out.cols) out(strip.row(side), j) = Stored(total(n) * scale[side]);
    }
  }

  Slice<T, size> recent = {}, earlier = {};
  RowValues<T> earlier_scale = {{1, 1}};
  int recent_terms = 0;
};

template <class Tile, class T, int Width, bool InRuns>
struct PlainProduct : ProductSums<T, Width, InRuns> {
  struct Shared {
    Staged<T, gpu_strip_rows, Tile::cols> weights;
    Staged<T, Tile::cols, Width> factor;
  };

  template <class Stored>
  void add(Shared& shared, const Strip& strip, const Tile& tile,
           const Slice<T, Tile::size>& weights, const DenseOperand<Stored>& factor) {
    const long from = this->first_column(strip);
    if (from >= factor.cols) return;
    restage([&] {
      shared.factor.fill(factor, tile.first, tile.count, from);
      shared.weights.share(weights);
    });
    if (tile.words) {
      this->template add_terms<true>(tile, shared.weights, shared.factor);
    } else {
      this->template add_terms<false>(tile, shared.weights, shared.factor);
    }
    this->end_tile(tile.count);
  }
};

}  // namespace dsl::detail::prelude
