// A row-major copy of the part of a column-major operand that lies in one strip of a tile.
#pragma once

#include "codegen/prelude/abi.hpp"
#include "codegen/prelude/lanes.hpp"
#include "codegen/prelude/transposes.hpp"

namespace dsl::detail::prelude {

template <class Body>
inline void for_strips(const Tile& tile, long rows, Body body) {
  for (Tile strip = tile; strip.first_row < tile.last_row; strip.first_row += rows) {
    strip.last_row =
        strip.first_row + rows < tile.last_row ? strip.first_row + rows : tile.last_row;
    body(strip);
  }
}

// Takes its memory from the front of `scratch`, which is aligned to a cache line.
template <class T, long Rows, long Pitch>
class Panel {
 public:
  Panel(T*& scratch, const Tile& strip, long first_col, long last_col)
      : at_(scratch),
        top_(strip.first_row),
        rows_(strip.last_row - top_),
        left_(first_col),
        cols_(last_col - left_) {
    scratch += Rows * Pitch;
  }

  T* row(long i) const { return at_ + (i - top_) * Pitch; }

  template <class Stored>
  void load(const Stored* matrix, long stride) const {
    for_squares([&](long r, long c, Lanes<T, false> down, long cols) {
      const Stored* const from = matrix + top_ + r + (left_ + c) * stride;
      Vec<T> square[side];
#pragma GCC unroll 16
      for (int l = 0; l < side; ++l) {
        const Stored* const column = from + (l < cols ? l : 0) * stride;
        prefetch(column, side * stride);
        square[l] = down.load(column);
      }
      transpose_vectors(square);
#pragma GCC unroll 16
      for (int l = 0; l < side; ++l) down.stash(at_ + (r + l) * Pitch + c, square[l]);
    });
  }

  template <class Stored>
  void store(Stored* matrix, long stride) const {
    for_squares([&](long r, long c, Lanes<T, false> down, long cols) {
      Stored* const to = matrix + top_ + r + (left_ + c) * stride;
      Vec<T> square[side];
#pragma GCC unroll 16
      for (int l = 0; l < side; ++l) square[l] = down.recall(at_ + (r + l) * Pitch + c);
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
  static_assert(Rows % side == 0 && Pitch % side == 0);

  template <class Body>
  void for_squares(Body body) const {
    for (long c = 0; c < cols_; c += side) {
      for_masked_vectors<T>(rows_, [&](long r, auto down) { body(r, c, down, cols_ - c); });
    }
  }

  T* at_;
  long top_, rows_, left_, cols_;
};

}  // namespace dsl::detail::prelude
