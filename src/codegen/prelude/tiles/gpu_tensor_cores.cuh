// The two products of a tile kernel on tensor cores, which multiply 16-bit numbers into floats.
#pragma once

#include "codegen/prelude/narrow.hpp"
#include "codegen/prelude/tiles/gpu_ptx.cuh"
#include "codegen/prelude/tiles/gpu_tile_products.cuh"

namespace dsl::detail::prelude {

template <class Stored>
inline constexpr bool is_half = false;
template <>
inline constexpr bool is_half<Half> = true;

// The four quarters of the 16 x 16 square at (i, j), going down first or across first.
template <bool Transposed, class Piece>
inline Fragments quarters_down(const Piece& piece, int i, int j) {
  const int lane = threadIdx.x % 32;
  return load_fragments<Transposed>(&piece.at[i + lane % 16][j + lane / 16 * 8]);
}

template <class Piece>
inline Fragments quarters_across(const Piece& piece, int i, int j) {
  const int lane = threadIdx.x % 32;
  return load_fragments<false>(&piece.at[i + lane % 8 + lane / 16 * 8][j + lane / 8 % 2 * 8]);
}

// Adds a 16 x 16 matrix times another to a thread's 8 sums.
template <class Stored>
inline void multiply_squares(float* sums, const Fragments& a, const Fragments& b) {
  multiply_fragments<is_half<Stored>>(sums, a, b.at);
  multiply_fragments<is_half<Stored>>(sums + 4, a, b.at + 2);
}

// Takes `Depth` columns at a time. If those are all, the strip's rows may be `Held` in registers.
template <class Tile, class Stored, int Depth, bool Held>
class TensorDots {
 public:
  using Shared = Staged<Stored, gpu_strip_rows, Depth>;
  static_assert(Tile::cols <= gpu_strip_rows);

  TensorDots(Shared& shared, const Strip& strip, DenseOperand<Stored> left,
             DenseOperand<Stored> right)
      : shared_(shared), strip_(strip), left_(left), right_(right) {
    if constexpr (Held) load_rows(0);
  }

  Slice<float, Tile::size> operator()(const Tile& tile) {
    Slice<float, Tile::size> x = {};
#pragma unroll 1
    for (long from = 0; from < (Held ? Depth : left_.cols); from += Depth) {
      if constexpr (!Held) load_rows(from);
      auto& columns = (Staged<Stored, Tile::cols, Depth>&)shared_;
      restage([&] { columns.fill(right_, tile.first, tile.count, from); });
#pragma unroll
      for (int k = 0; k < Depth; k += 16) {
#pragma unroll
        for (int j = 0; j < Tile::cols; j += 16)
          multiply_squares<Stored>(&x[j / 2], rows_[k / 16], quarters_across(columns, j, k));
      }
    }
    return x;
  }

 private:
  void load_rows(long from) {
    restage([&] { shared_.fill(left_, strip_.first(), strip_.count, from); });
#pragma unroll
    for (int k = 0; k < Depth; k += 16)
      rows_[k / 16] = quarters_down<false>(shared_, threadIdx.x / 32 * 16, k);
  }

  Shared& shared_;
  const Strip& strip_;
  DenseOperand<Stored> left_, right_;
  Fragments rows_[Depth / 16];
};

// Whether a piece holds an infinity or a NaN: adding 1 to an exponent of all ones carries.
template <class Stored, int Rows, int Cols>
inline bool holds_non_finite(const Staged<Stored, Rows, Cols>& piece) {
  constexpr unsigned unit = is_half<Stored> ? 0x04000400 : 0x00800080, signs = 0x80008000;
  unsigned carries = 0;
#pragma unroll 2
  for (int n = threadIdx.x % 32 * 8; n < Rows * Cols; n += 32 * 8) {
    const auto pairs = *(const WideRun<unsigned>*)&piece.at[n / Cols][n % Cols];
#pragma unroll
    for (int u = 0; u < 4; ++u) carries |= (pairs.at[u] & (signs - unit)) + unit;
  }
  return __ballot_sync(~0U, (carries & signs) != 0) != 0;
}

// The weights are rounded to the factor's type. They never leave their registers, as a tile is laid
// out like the left operand of the instruction.
template <class Tile, class Stored, int Width, bool InRuns>
struct TensorProduct : ProductSums<float, Width, InRuns> {
  using Sums = ProductSums<float, Width, InRuns>;

  struct Shared {
    Staged<float, gpu_strip_rows, Tile::cols> weights;
    Staged<Stored, Tile::cols, Width> factor;
  };

  // Weights in `half` are at most 1. This keeps many small ones from underflowing beside that.
  static constexpr float boost = is_half<Stored> ? 0x1p15F : 1;

  void add(Shared& shared, const Strip& strip, const Tile& tile, Slice<float, Tile::size> weights,
           const DenseOperand<Stored>& factor) {
    const long from = Sums::first_column(strip);
    if (from >= factor.cols) return;
    restage([&] { shared.factor.fill(factor, tile.first, tile.count, from); });
    tile.fill_outside(weights, 0.0F);
#pragma unroll
    for (int n = 0; n < Tile::size; ++n) weights[n] *= boost;

    if (tile.words && holds_non_finite(shared.factor)) {
      shared.weights.share(weights);
      Sums::template add_terms<true>(tile, shared.weights, shared.factor);
    } else {
      add_rounded(weights, shared);
    }
    Sums::end_tile(tile.count);
  }

  void add_rounded(const Slice<float, Tile::size>& weights, const Shared& shared) {
#pragma unroll
    for (int j = 0; j < Tile::cols; j += 16) {
      Fragments pairs;
#pragma unroll
      for (int u = 0; u < 4; ++u) {
        const int n = j / 2 + 2 * u;
        pairs.at[u] = rounded_pair<is_half<Stored>>(weights[n], weights[n + 1]);
      }
#pragma unroll
      for (int k = 0; k < Width; k += 16) {
        multiply_squares<Stored>(&this->recent[k / 2], pairs,
                                 quarters_down<true>(shared.factor, j, k));
      }
    }
  }

  template <class Out>
  void store(const Out& out, const Strip& strip, const RowValues<float>& scale) const {
    Sums::store(out, strip, per_row([&](int side) { return scale[side] * (1 / boost); }));
  }
};

}  // namespace dsl::detail::prelude
