// The largest entries of each row of a strip. One thread keeps each row's list, so none is shared.
#pragma once

#include "codegen/prelude/tiles/gpu_staging.cuh"
#include "codegen/prelude/tiles/top_list.hpp"

namespace dsl::detail::prelude {

template <class Tile, class T>
class StripTop {
 public:
  using Shared = Staged<T, gpu_strip_rows, Tile::cols>;

  StripTop(const DenseOperand<double>& out, const Strip& strip)
      : list_{&out(strip.row(side()), 0), out.col, out.cols / 2},
        keeps_list_(Quad::lane() < 2 && strip.stores(side())) {
    if (keeps_list_) list_.clear();
  }

  void add(Shared& shared, const Tile& tile, const Slice<T, Tile::size>& values) {
    __syncthreads();
    shared.share(values);
#pragma unroll 1
    for (int j = 0; keeps_list_ && j < tile.count; ++j) {
      const T x = shared.at[Strip::place(side())][j];
      if (x < worst_ || !tile.holds(side(), j)) continue;
      list_.offer(x, double(tile.first + j));
      worst_ = T(list_.worst());
    }
  }

 private:
  static int side() { return Quad::lane() % 2; }

  TopList list_;
  bool keeps_list_;
  T worst_ = -math::infinity<T>();
};

}  // namespace dsl::detail::prelude
