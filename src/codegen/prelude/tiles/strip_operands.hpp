// How a strip reads its operands, and fills tiles with them.
#pragma once

#include "codegen/prelude/tiles/microkernel.hpp"
#include "codegen/prelude/transposes.hpp"

namespace dsl::detail::prelude {

// Copies `rows` x `cols` elements, so that each column becomes a line of a strip's width. The rest
// of those lines repeat the last row.
template <class T, class Stored>
[[gnu::noinline]] void copy_to_lanes(const Stored* from, long row, long col, int rows, long cols,
                                     T* to) {
  long c = 0;
  if constexpr (sizeof(Stored) == sizeof(T)) {
    for (; col == 1 && c + width<T> <= cols; c += width<T>) {
      for (int top = 0; top < strip_rows; top += width<T>) {
        Vec<T> block[width<T>];
#pragma GCC unroll 16
        for (int r = 0; r < width<T>; ++r)
          block[r] = Lanes<T, true>{}.load(from + (top + r < rows ? top + r : rows - 1) * row + c);
        transpose_vectors(block);
#pragma GCC unroll 16
        for (int n = 0; n < width<T>; ++n) *(Vec<T>*)(to + (c + n) * strip_rows + top) = block[n];
      }
    }
    for (; row == 1 && rows == strip_rows && c < cols; ++c)
      __builtin_memcpy(to + c * strip_rows, from + c * col, strip_rows * sizeof(T));
  }
  for (; c < cols; ++c) {
    for (int r = 0; r < strip_rows; ++r)
      to[c * strip_rows + r] = from[(r < rows ? r : rows - 1) * row + c * col];
  }
}

// The rows of a factor that a tile's columns name. They are read in place, unless they need
// converting or lie so far apart that they would share a few sets of the cache.
template <class T, class Stored, bool ByRows>
class TileFactor {
 public:
  TileFactor(Strip& strip, int place)
      : cols(strip.operand(place).cols),
        of_(strip.operand(place)),
        data_(strip.matrix<Stored>(of_)),
        copy_(is_in_place() ? nullptr : strip.take<T>(tile_cols * cols)) {}

  Lines<T, ByRows> rows(const TileSpan& tile) const {
    const Stored* const first = data_ + tile.first * of_.row;
    if (is_in_place()) return {(const T*)first, pitch()};
    const long length = ByRows ? cols : tile.count;
    for (long line = 0; line < (ByRows ? tile.count : cols); ++line) {
      for_vectors<T>(length, [&](long at, auto lanes) {
        lanes.store(copy_ + line * length + at,
                    lanes.load(first + line * pitch() + at * stride(), stride()));
      });
    }
    return {copy_, length};
  }

  const long cols;

 private:
  long pitch() const { return ByRows ? of_.row : of_.col; }
  long stride() const { return ByRows ? of_.col : of_.row; }
  bool is_in_place() const {
    return sizeof(Stored) == sizeof(T) && stride() == 1 &&
           (pitch() * sizeof(T) % 1024 != 0 || (ByRows && pitch() == cols));
  }

  const TileOperand& of_;
  const Stored* data_;
  T* copy_;
};

// Room for a tile. If several phases need the value, it keeps the first columns for the later ones.
template <class T>
class TileRoom {
 public:
  explicit TileRoom(Strip& strip, bool keeps = false)
      : kept_(keeps ? strip.cols_to_keep<T>() : 0),
        data_(strip.take<T>((kept_ + tile_cols) * strip_rows)) {}

  bool keeps(const TileSpan& tile) const { return tile.earlier + tile.count <= kept_; }
  T* of(const TileSpan& tile) const {
    return data_ + (keeps(tile) ? tile.earlier : kept_) * strip_rows;
  }

 private:
  long kept_;
  T* data_;
};

// Each of the rest has `start`, for a new strip, and `fill`.

template <class T, class Left, class Right, bool ByRows>
class Dots {
 public:
  Dots(Strip& strip, int left, int right)
      : left_(strip.operand(left)),
        right_(strip, right),
        panel_(strip.take<T>(right_.cols * strip_rows)) {}

  void start(const Strip& strip) {
    copy_to_lanes(strip.matrix<Left>(left_) + strip.top * left_.row, left_.row, left_.col,
                  strip.rows, left_.cols, panel_);
  }
  void fill(const Strip& /*strip*/, const TileSpan& tile, T* out) const {
    multiply_panel<MultiplyAdd<T>>(right_.rows(tile), tile.count, right_.cols, panel_, (T*)nullptr,
                                   out);
  }

 private:
  const TileOperand& left_;
  TileFactor<T, Right, ByRows> right_;
  T* panel_;
};

template <bool ByRows>
class PairedDots {
 public:
  PairedDots(Strip& strip, int left, int right)
      : left_(strip.operand(left)),
        right_(strip.operand(right)),
        pairs_((left_.cols + 1) / 2),
        panel_(strip.take<unsigned>(pairs_ * strip_rows)),
        copy_(strip.take<unsigned>(pairs_ * tile_cols)) {}

  void start(const Strip& strip) {
    for (int r = 0; r < strip_rows; ++r) {
      const BFloat16* const row = strip.matrix<BFloat16>(left_) + strip.row_in(r) * left_.row;
      for (long k = 0; k < pairs_; ++k) panel_[k * strip_rows + r] = pair(row, left_.col, k);
    }
  }

  void fill(const Strip& strip, const TileSpan& tile, float* out) const {
    const BFloat16* const first = strip.matrix<BFloat16>(right_) + tile.first * right_.row;
    ByRows ? copy_rows(first, tile.count) : copy_columns(first, tile.count);
    multiply_panel<PairedMultiplyAdd>(Lines<unsigned, ByRows>{copy_, ByRows ? pairs_ : tile_cols},
                                      tile.count, pairs_, panel_, (float*)nullptr, out);
  }

 private:
  unsigned pair(const BFloat16* row, long stride, long k) const {
    const unsigned second = 2 * k + 1 < left_.cols ? row[(2 * k + 1) * stride].bits : 0;
    return row[2 * k * stride].bits | second << 16;
  }

  void copy_rows(const BFloat16* row, int count) const {
    for (unsigned* to = copy_; to < copy_ + count * pairs_; to += pairs_, row += right_.row) {
      long k = 0;
      for (; right_.col == 1 && 2 * (k + width<unsigned>) <= right_.cols; k += width<unsigned>)
        __builtin_memcpy(to + k, row + 2 * k, vector_bytes);
      for (; k < pairs_; ++k) to[k] = pair(row, right_.col, k);
    }
  }

  void copy_columns(const BFloat16* first, int count) const {
    using V = Vec<float>;
    const auto bits = [&](long k, int c) {
      return zero_extended<V>(*(const Packed<V>::Unaligned*)(first + k * right_.col + c));
    };
    for (long k = 0; k < pairs_; ++k) {
      unsigned* const to = copy_ + k * tile_cols;
      int c = 0;
      for (; 2 * k + 1 < right_.cols && c + width<float> <= count; c += width<float>)
        *(math::Bits<V>*)(to + c) = bits(2 * k, c) | bits(2 * k + 1, c) << 16;
      for (; c < count; ++c) to[c] = pair(first + c, right_.col, k);
    }
  }

  const TileOperand &left_, &right_;
  long pairs_;
  unsigned *panel_, *copy_;
};

template <bool ByRows, bool Paired = has_paired_dots>
struct DotsOfBFloat16 : Dots<float, BFloat16, BFloat16, ByRows> {
  using Dots<float, BFloat16, BFloat16, ByRows>::Dots;
};
template <bool ByRows>
struct DotsOfBFloat16<ByRows, true> : PairedDots<ByRows> {
  using PairedDots<ByRows>::PairedDots;
};

template <class T, class Stored>
struct DenseEntries {
  DenseEntries(Strip& strip, int place) : of(strip.operand(place)) {}
  void start(const Strip& /*strip*/) {}
  void fill(const Strip& strip, const TileSpan& tile, T* out) const {
    copy_to_lanes(strip.matrix<Stored>(of) + strip.top * of.row + tile.first * of.col, of.row,
                  of.col, strip.rows, tile.count, out);
  }

  const TileOperand& of;
};

template <class T, class Stored>
struct SparseEntries {
  SparseEntries(Strip& strip, int place) : of(strip.operand(place)) {}
  void start(const Strip& strip) {
    for (int r = 0; r < strip.rows; ++r) rows[r] = {of, strip.top + r}, next[r] = rows[r].begin;
  }
  void fill(const Strip& strip, const TileSpan& tile, T* out) {
    for (int at = 0; at < tile.count * strip_rows; at += width<T>) *(Vec<T>*)(out + at) = Vec<T>{};
    const Stored* const values = strip.matrix<Stored>(of);
    for (int r = 0; r < strip.rows; ++r) {
      const TileRow row = rows[r];
      long entry = next[r];
      if (tile.earlier == 0 || (entry < row.end && row.column(of, entry) < tile.first))
        entry = row.first_from(of, tile.first);
      for (long c = 0; entry < row.end && (c = row.column(of, entry) - tile.first) < tile.count;
           ++entry)
        out[c * strip_rows + r] = values[entry * of.row];
      next[r] = entry;
    }
  }

  const TileOperand& of;
  TileRow rows[strip_rows];
  long next[strip_rows];  // where the last tile ended
};

// Only noise has a key.
template <class T, bool IsNoise>
struct GeneratedEntries {
  GeneratedEntries(Strip& strip, int positions, int key = 0)
      : at(strip.operand(positions)), key(strip.operand(key)) {}
  void start(const Strip& /*strip*/) {}
  void fill(const Strip& strip, const TileSpan& tile, T* out) const {
    using Position = unsigned long;  // it may wrap around
    const unsigned long long bits = IsNoise ? *(const unsigned long long*)key.data : 0;
    const Position row = at.row,
                   corner = at.offset + Position(strip.member_of(at)) * at.batch + strip.top * row;
    for (int c = 0; c < tile.count; ++c, out += strip_rows) {
      const Position first = corner + Position(tile.first + c) * at.col;
      for (int r = 0; r < strip_rows; ++r)
        out[r] = IsNoise ? T(math::noise(bits, first + r * row)) : T(long(first + r * row) <= 0);
    }
  }

  const TileOperand &at, &key;
};

// A value for each column.
template <class T, class Stored>
struct PerColumn {
  PerColumn(const Strip& strip, int place)
      : data(strip.matrix<Stored>(strip.operand(place))), stride(strip.operand(place).col) {}
  T operator[](long j) const { return data[j * stride]; }

  const Stored* data;
  long stride;
};

}  // namespace dsl::detail::prelude
