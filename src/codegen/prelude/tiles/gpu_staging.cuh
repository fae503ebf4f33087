// Pieces of matrices in shared memory. A kernel's stages overlay theirs, so each one waits for the
// block before it writes.
#pragma once

#include "codegen/prelude/tiles/gpu_tile_operands.cuh"

namespace dsl::detail::prelude {

// What one instruction moves.
template <class T>
struct alignas(16) WideRun {
  static constexpr int length = 16 / sizeof(T);
  T at[length];
};

template <class T, int Rows, int Cols>
struct alignas(16) Staged {
  static constexpr int run = WideRun<T>::length;
  static_assert(Cols % run == 0);

  // Takes `rows` rows of `from`, from (i, j) on. The rest, and columns past its end, are 0.
  template <class Stored>
  void fill(const DenseOperand<Stored>& from, long i, int rows, long j) {
    const DenseOperand<Stored> piece{&from(i, j), from.row, from.col, at_most(Cols, from.cols - j)};
    if constexpr (sizeof(Stored) == sizeof(T)) {
      const bool in_runs = from.col == 1 && from.row % run == 0 && from.cols % run == 0;
      if (in_runs && (unsigned long)from.data % 16 == 0) return fill_by_runs(piece, rows);
    }
    // Neighbouring threads read neighbouring elements, of a transpose too.
    const bool by_columns = from.row == 1;
#pragma unroll 2
    for (int n = threadIdx.x; n < Rows * Cols; n += threads_per_block) {
      const int row = by_columns ? n % Rows : n / Cols, col = by_columns ? n / Rows : n % Cols;
      at[row][col] = row < rows && col < piece.cols ? T(piece(row, col)) : T();
    }
  }

  template <class Stored>
  void fill_by_runs(const DenseOperand<Stored>& piece, int rows) {
    using Words = WideRun<unsigned>;
    constexpr int in_row = Cols / run, rows_at_once = threads_per_block / in_row;
    const int col = threadIdx.x % in_row * run;
#pragma unroll
    for (int first = 0; first < Rows; first += rows_at_once) {
      const int row = first + threadIdx.x / in_row;
      Words words = {};
      if (row < rows && col < piece.cols)
        words = *(const Words*)(piece.data + row * piece.row + col);
      if (rows_at_once <= Rows || row < Rows) *(Words*)&at[row][col] = words;
    }
  }

  // Lets each thread read the whole of its two rows of a tile.
  void share(const Slice<T, Cols / 2>& x) {
#pragma unroll
    for (int n = 0; n < Cols / 2; ++n) at[Strip::place(side_of(n))][place_of(n)] = x[n];
    __syncwarp();
  }

  WideRun<T> run_at(int i, int j) const { return *(const WideRun<T>*)&at[i][j]; }

  T at[Rows][Cols + run];  // the gap starts neighbouring rows in different banks
};

// Calls `write` once all threads have read the old contents, and waits until all have written.
template <class Write>
inline void restage(Write write) {
  __syncthreads();
  write();
  __syncthreads();
}

}  // namespace dsl::detail::prelude
