// Products of a few rows at a time, with a small matrix or into one. Both work on whole blocks of
// registers, so they also compute on the padding of their buffers, which nothing reads back.
#pragma once

#include "codegen/prelude/abi.hpp"
#include "codegen/prelude/lanes.hpp"

namespace dsl::detail::prelude {

// As many sums as keep the multipliers busy, for a result of up to `Cols` columns.
template <class T, long Cols>
struct RegisterBlock {
  static constexpr long most_vectors = vector_bytes == 64 ? 4 : 2;
  static constexpr long row_vectors = (Cols + width<T> - 1) / width<T>;
  static constexpr long vectors = row_vectors < most_vectors ? row_vectors : most_vectors;
  static constexpr long rows = vectors == 1 ? 8 : 4, cols = vectors * width<T>;

  // Adds the outer product of `left(0)` and on with the columns at `right`.
  template <class Left>
  void add(Left left, const T* right) {
#pragma GCC unroll 8
    for (long r = 0; r < rows; ++r) {
      const Vec<T> x = all.splat(left(r));
#pragma GCC unroll 4
      for (long v = 0; v < vectors; ++v)
        sums[r][v] = math::fma(x, all.recall(right + v * width<T>), sums[r][v]);
    }
  }

  template <bool Adds>
  void store(T* to, long pitch) const {
#pragma GCC unroll 8
    for (long r = 0; r < rows; ++r) {
#pragma GCC unroll 4
      for (long v = 0; v < vectors; ++v) {
        T* const at = to + r * pitch + v * width<T>;
        all.stash(at, Adds ? all.recall(at) + sums[r][v] : sums[r][v]);
      }
    }
  }

  static constexpr Lanes<T, true> all = {};
  Vec<T> sums[rows][vectors] = {};
};

// A copy of a small matrix in which each block of columns is contiguous.
template <class T, long Inner, long Cols>
class PackedMatrix {
  using Block = RegisterBlock<T, Cols>;

 public:
  template <class Stored>
  PackedMatrix(const Stored* matrix, const KernelOperand& strides, long inner, long cols)
      : inner_(inner), cols_(cols) {
    for_masked_vectors<T>(cols, [&](long c, auto lanes) {
      T* const to = packed_.at + c / Block::cols * Block::cols * Inner + c % Block::cols;
      for (long k = 0; k < inner; ++k)
        lanes.stash(to + k * Block::cols,
                    lanes.load(matrix + k * strides.row + c * strides.col, strides.col));
    });
  }

  // The buffers have room for a multiple of 8 rows.
  void multiply(const RowBuffer<T, Inner>* left, RowBuffer<T, Cols>* out, long rows) const {
    for (long c = 0; c < cols_; c += Block::cols) {
      for (long top = 0; top < rows; top += Block::rows) {
        Block block;
        for (long k = 0; k < inner_; ++k)
          block.add([&](long r) { return left[top + r].at[k]; },
                    packed_.at + c * Inner + k * Block::cols);
        block.template store<false>((T*)(out + top) + c, sizeof(*out) / sizeof(T));
      }
    }
  }

 private:
  RowBuffer<T, Inner*(Cols < Block::cols ? Block::cols : Cols)> packed_ = {};
  long inner_, cols_;
};

// sums += left.t() * right, where a row of sums is as long as a buffer of `right`.
template <class T, long Left, long Right>
inline void add_outer_products(T* sums, const RowBuffer<T, Left>* left, long left_count,
                               const RowBuffer<T, Right>* right, long right_count, long rows) {
  using Block = RegisterBlock<T, Right>;
  constexpr long pitch = sizeof(*right) / sizeof(T);
  for (long top = 0; top < left_count; top += Block::rows) {
    for (long c = 0; c < right_count; c += Block::cols) {
      Block block;
      for (long i = 0; i < rows; ++i)
        block.add([&](long r) { return left[i].at[top + r]; }, right[i].at + c);
      block.template store<true>(sums + top * pitch + c, pitch);
    }
  }
}

}  // namespace dsl::detail::prelude
