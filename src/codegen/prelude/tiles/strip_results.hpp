// The results that keep some elements of each tile.
#pragma once

#include "codegen/prelude/tiles/strip_products.hpp"
#include "codegen/prelude/tiles/top_list.hpp"

namespace dsl::detail::prelude {

// Those at the mask.
template <class T>
class StripSample {
 public:
  StripSample(Strip& strip, int result) : to_(strip.operand(result)), rows_(strip.rows) {}

  void start(const Strip& strip) {
    for (int r = 0; r < rows_; ++r)
      next_[r] = strip.matrix<T>(to_) + TileRow::index(to_, to_.offsets, strip.top + r);
  }

  void add(const TileSpan& tile, const T* values) {
    if (tile.words != nullptr)
      return for_entries(tile, [&](int c, int r) { *next_[r]++ = values[c * strip_rows + r]; });
    for (int r = 0; r < rows_; ++r) {
      for (int c = 0; c < tile.count; ++c) *next_[r]++ = values[c * strip_rows + r];
    }
  }

 private:
  const TileOperand& to_;
  int rows_;
  T* next_[strip_rows];
};

// A bit for each lane of `a` that is above that of `b`, or where either is NaN.
template <class V>
inline unsigned lanes_not_below(V a, V b) {
  [[maybe_unused]] constexpr bool single = math::is_single<V>;
#if defined(SPARSEFUSE_MASKS_512)
  constexpr int not_less_or_equal = 22;
  if constexpr (single) return __builtin_ia32_cmpps512_mask(a, b, not_less_or_equal, -1, 4);
  if constexpr (!single) return __builtin_ia32_cmppd512_mask(a, b, not_less_or_equal, -1, 4);
#elif defined(SPARSEFUSE_MASKS_256)
  if constexpr (single) return __builtin_ia32_movmskps256((V) ~(a <= b));
  if constexpr (!single) return __builtin_ia32_movmskpd256((V) ~(a <= b));
#else
  unsigned bits = 0;
  for (int lane = 0; lane < math::lanes_in<V>; ++lane)
    bits |= (a[lane] <= b[lane] ? 0U : 1U) << lane;
  return bits;
#endif
}

// The largest of each row. Columns come in order, so a tie never displaces an earlier one.
template <class T>
class StripTop {
 public:
  StripTop(Strip& strip, int result) : to_(strip.operand(result)), rows_(strip.rows) {}

  void start(const Strip& strip) {
    first_ = (double*)to_.data + strip.top * to_.row;
    for (int r = 0; r < rows_; ++r) list(r).clear();
  }

  void add(const TileSpan& tile, const T* values) {
    for (int c = 0; c < tile.count; ++c, values += strip_rows) {
      unsigned long long word = 0;
#pragma GCC unroll 16
      for (int r = 0; r < strip_rows; r += width<T>)
        word |= lanes_not_below(*(const Vec<T>*)(values + r), *(const Vec<T>*)(bars_ + r)) << r;
      for (word &= tile.words ? tile.words[c] : (1ULL << rows_) - 1; word != 0; word &= word - 1) {
        const int r = __builtin_ctzll(word);
        list(r).offer(values[r], double(tile.first + c));
        if (list(r).column(0) != math::unbounded) bars_[r] = T(list(r).worst());
      }
    }
  }

 private:
  TopList list(int r) const { return {first_ + r * to_.row, to_.col, to_.cols / 2}; }

  const TileOperand& to_;
  int rows_;
  double* first_ = nullptr;
  PerRow<T> bars_{math::not_a_number<double>()};  // which anything clears, until a list is full
};

}  // namespace dsl::detail::prelude
