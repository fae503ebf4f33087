// A matrix in shared memory, through which the threads of a group pass rows and columns. One load
// from it gives 16 bytes to all of them, where a shuffle gives 4.
#pragma once

#include "codegen/prelude/gpu_abi.hpp"
#include "codegen/prelude/gpu_group.cuh"

namespace dsl::detail::prelude {

template <class T, class Threads, int Cols>
class SharedTile {
 public:
  SharedTile() {
    __shared__ Storage of_groups[threads_per_block / Threads::size];
    own_ = &of_groups[threadIdx.x / Threads::size];
  }

  T& operator()(int i, int j) const { return own_->at[i][j]; }

  // Calls `write` once all threads have read the old contents, and waits until all have written.
  template <class Write>
  void refill(Write write) const {
    Threads::sync();
    write();
    Threads::sync();
  }

  template <int N>
  void hold_as_row(int i, const Slice<T, N>& x) const {
    refill([&] {
#pragma unroll
      for (int j = 0; j < N; ++j) (*this)(i, j) = x[j];
    });
  }

  template <int M>
  void hold_as_column(int j, const Slice<T, M>& x) const {
    refill([&] {
#pragma unroll
      for (int i = 0; i < M; ++i) (*this)(i, j) = x[i];
    });
  }

 private:
  static constexpr int run = 16 / sizeof(T), width = Cols > Threads::size ? Cols : Threads::size;

  // With an odd number of runs in a row and in all, rows and groups start in different banks.
  struct alignas(16) Storage {
    T at[Threads::size][((width + run - 1) / run | 1) * run];
    T gap[run];
  };

  Storage* own_;
};

}  // namespace dsl::detail::prelude
