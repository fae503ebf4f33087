// A strip's tiles times a factor. Weights are 0 outside the mask, which leaves those terms out
// unless the factor is not finite. Then the tile is done an entry at a time.
#pragma once

#include "codegen/prelude/tiles/strip_operands.hpp"

namespace dsl::detail::prelude {

template <class T>
inline bool is_all_finite(const T* data, long pitch, long lines, long length) {
  math::Bits<Vec<T>> odd = {};
  for (long line = 0; line < lines; ++line) {
    for_vectors<T>(length, [&](long at, auto lanes) {
      const Vec<T> x = lanes.load(data + line * pitch + at);
      odd |= math::bits_of(x - x);
    });
  }
  for (int lane = 1; lane < width<T>; ++lane) odd[0] |= odd[lane];
  return odd[0] == 0;
}

// Calls `body(c, r)` for each entry of a tile that has words.
template <class Body>
inline void for_entries(const TileSpan& tile, Body body) {
  for (int c = 0; c < tile.count; ++c) {
    for (auto word = tile.words[c]; word != 0; word &= word - 1) body(c, __builtin_ctzll(word));
  }
}

template <class T, class Stored, bool ByRows>
class StripProduct {
 public:
  StripProduct(Strip& strip, int factor)
      : factor_(strip, factor), sums_(strip.take<T>(factor_.cols * strip_rows)) {}

  void start(const Strip& /*strip*/) {
    for (long at = 0; at < factor_.cols * strip_rows; at += width<T>)
      *(Vec<T>*)(sums_ + at) = Vec<T>{};
  }

  // The sums so far are multiplied by `kept`.
  void add(const TileSpan& tile, const T* weights, const T* kept) {
    const Lines<T, ByRows> rows = factor_.rows(tile);
    const long cols = factor_.cols;
    if (tile.words == nullptr || is_all_finite(rows.data, rows.pitch, ByRows ? tile.count : cols,
                                               ByRows ? cols : tile.count))
      return multiply_panel<MultiplyAdd<T>>(rows.transposed(), cols, tile.count, weights, kept,
                                            sums_);
    scale_by(kept);
    for_entries(tile, [&](int c, int r) {
      for (long j = 0; j < cols; ++j)
        sums_[j * strip_rows + r] += weights[c * strip_rows + r] * rows(c, j);
    });
  }

  void scale_by(const T* factors) {
    for (long at = 0; at < factor_.cols * strip_rows; at += width<T>)
      *(Vec<T>*)(sums_ + at) *= *(const Vec<T>*)(factors + at % strip_rows);
  }

  void store(const Strip& strip, int place) const {
    const TileOperand& to = strip.operand(place);
    T* const out = strip.matrix<T>(to) + strip.top * to.row;
    long j = 0;
    for (; to.col == 1 && strip.rows == strip_rows && j + width<T> <= to.cols; j += width<T>) {
      for (int top = 0; top < strip_rows; top += width<T>) {
        Vec<T> block[width<T>];
#pragma GCC unroll 16
        for (int n = 0; n < width<T>; ++n)
          block[n] = *(const Vec<T>*)(sums_ + (j + n) * strip_rows + top);
        transpose_vectors(block);
#pragma GCC unroll 16
        for (int r = 0; r < width<T>; ++r)
          Lanes<T, true>{}.store(out + (top + r) * to.row + j, block[r]);
      }
    }
    for (; j < to.cols; ++j) {
      for (int r = 0; r < strip.rows; ++r) out[r * to.row + j * to.col] = sums_[j * strip_rows + r];
    }
  }

 private:
  TileFactor<T, Stored, ByRows> factor_;
  T* sums_;
};

// Here the factor's columns take the lanes, a strip's width of them at a time. For each such block,
// the sums have a line for each column of the matrix.
template <class T, class Stored>
class TransposedProduct {
 public:
  TransposedProduct(Strip& strip, int factor)
      : factor_(strip.operand(factor)),
        blocks_((factor_.cols + strip_rows - 1) / strip_rows),
        cols_(strip.cols()),
        rows_(strip.rows),
        panels_(strip.take<T>(blocks_ * panel_size)),
        sums_(strip.take_column_sums<T>(blocks_ * cols_ * strip_rows)) {}

  void start(const Strip& strip) {
    const Stored* const first = strip.matrix<Stored>(factor_) + strip.top * factor_.row;
    for (long block = 0; block < blocks_; ++block) {
      const long left = block * strip_rows, count = factor_.cols - left;
      copy_to_lanes(first + left * factor_.col, factor_.col, factor_.row,
                    count < strip_rows ? int(count) : strip_rows, rows_,
                    panels_ + block * panel_size);
    }
    is_finite_ = is_all_finite(panels_, panel_size, blocks_, rows_ * strip_rows);
  }

  void add(const TileSpan& tile, const T* weights, const T* ones) {
    for (long block = 0; block < blocks_; ++block) {
      const T* const panel = panels_ + block * panel_size;
      T* const sums = sums_ + (block * cols_ + tile.first) * strip_rows;
      if (tile.words == nullptr || is_finite_) {
        multiply_panel<MultiplyAdd<T>>(Lines<T, true>{weights, strip_rows}, tile.count, rows_,
                                       panel, ones, sums);
        continue;
      }
      for_entries(tile, [&](int c, int r) {
        for (int j = 0; j < strip_rows; ++j)
          sums[c * strip_rows + j] += weights[c * strip_rows + r] * panel[r * strip_rows + j];
      });
    }
  }

 private:
  static constexpr long panel_size = long{strip_rows} * strip_rows;

  const TileOperand& factor_;
  long blocks_, cols_, rows_;
  T *panels_, *sums_;
  bool is_finite_ = false;
};

}  // namespace dsl::detail::prelude
