// A row-major copy of the part of a column-major operand that lies in one band of a tile.
#pragma once

#include "codegen/blocks/abi.hpp"
#include "codegen/blocks/lanes.hpp"
#include "codegen/blocks/transposes.hpp"

namespace dsl::detail::blocks {

template <class Body>
inline void for_bands(const Tile& tile, long rows, Body body) {
  for (Tile band = tile; band.first_row < tile.last_row; band.first_row += rows) {
    band.last_row = band.first_row + rows < tile.last_row ? band.first_row + rows : tile.last_row;
    body(band);
  }
}

template <class T, long Rows, long Cols>
class Panel {
 public:
  Panel(const Tile& band, long first_col, long last_col)
      : top_(band.first_row),
        rows_(band.last_row - top_),
        left_(first_col),
        cols_(last_col - left_) {}

  T* row(long i) { return at_ + (i - top_) * pitch; }

  void load(const T* matrix, long stride) {
    for_squares([&](long r, long c, Lanes<T, false> down, long cols) {
      const T* const from = matrix + top_ + r + (left_ + c) * stride;
      Vec<T> square[side];
#pragma GCC unroll 16
      for (int l = 0; l < side; ++l) {
        const T* const column = from + (l < cols ? l : 0) * stride;
        prefetch(column, side * stride);
        square[l] = down.load(column);
      }
      transpose_vectors(square);
#pragma GCC unroll 16
      for (int l = 0; l < side; ++l) down.stash(at_ + (r + l) * pitch + c, square[l]);
    });
  }

  void store(T* matrix, long stride) const {
    for_squares([&](long r, long c, Lanes<T, false> down, long cols) {
      T* const to = matrix + top_ + r + (left_ + c) * stride;
      Vec<T> square[side];
#pragma GCC unroll 16
      for (int l = 0; l < side; ++l) square[l] = down.recall(at_ + (r + l) * pitch + c);
      transpose_vectors(square);
#pragma GCC unroll 16
      for (int l = 0; l < side; ++l) {
        prefetch(to, (l + side) * stride);
        if (l < cols) down.store(to + l * stride, square[l]);
      }
    });
  }

 private:
  static constexpr int side = width<T>;
  // An odd number of vectors, so that the rows start in different sets of the cache.
  static constexpr long pitch = ((Cols + side - 1) / side | 1) * side;
  static_assert(Rows % side == 0);

  template <class Body>
  void for_squares(Body body) const {
    for (long c = 0; c < cols_; c += side) {
      for_masked_vectors<T>(rows_, [&](long r, auto down) { body(r, c, down, cols_ - c); });
    }
  }

  long top_, rows_, left_, cols_;
  alignas(vector_bytes) T at_[Rows * pitch];
};

}  // namespace dsl::detail::blocks
