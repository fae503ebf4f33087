// The device side of tensor_core_probes.cpp. One warp runs the library's own instructions.
#include "gpu_ptx.cuh"

using namespace dsl::detail::prelude;

/// Each element of the four matrices is its own number.
extern "C" __global__ void load_numbered(unsigned* registers, int transposed) {
  __shared__ __align__(16) unsigned short rows[32][8];
  for (int j = 0; j < 8; ++j) rows[threadIdx.x][j] = 8 * threadIdx.x + j;
  __syncwarp();
  const Fragments x = transposed ? load_fragments<true>(rows[threadIdx.x])
                                 : load_fragments<false>(rows[threadIdx.x]);
  for (int i = 0; i < 4; ++i) registers[4 * threadIdx.x + i] = x.at[i];
}

extern "C" __global__ void pack_one_and_two(unsigned* pairs) {
  pairs[0] = rounded_pair<true>(1, 2);
  pairs[1] = rounded_pair<false>(1, 2);
}

template <bool IsHalf>
void multiply_as(const float* a, const float* b, float* c) {
  Fragments left;
  unsigned right[2];
  for (int i = 0; i < 4; ++i) left.at[i] = rounded_pair<IsHalf>(a[2 * i], a[2 * i + 1]);
  for (int i = 0; i < 2; ++i) right[i] = rounded_pair<IsHalf>(b[2 * i], b[2 * i + 1]);
  multiply_fragments<IsHalf>(c, left, right);
}

/// Each lane has 8 elements of `a`, and 4 of `b` and of `c`, in the order of their registers.
extern "C" __global__ void multiply(const float* a, const float* b, float* c, int is_half) {
  const int lane = threadIdx.x;
  if (is_half) {
    multiply_as<true>(a + 8 * lane, b + 4 * lane, c + 4 * lane);
  } else {
    multiply_as<false>(a + 8 * lane, b + 4 * lane, c + 4 * lane);
  }
}
