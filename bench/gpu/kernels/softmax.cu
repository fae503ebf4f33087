// The softmax between cuSPARSE's two calls in attention. Rows are sorted into three lists by
// length, and get 8 lanes, a warp or a block, so that a power-law graph leaves no long tail.

/// A running maximum, and the sum of exponentials relative to it.
struct Weight {
  float top, total;
};

__device__ Weight merged(Weight a, Weight b) {
  const float top = fmaxf(a.top, b.top);
  return {top, a.total * __expf(a.top - top) + b.total * __expf(b.top - top)};
}

template <int Lanes>
__device__ Weight merged_across(Weight weight) {
  for (int reach = Lanes / 2; reach > 0; reach /= 2) {
    weight = merged(weight, {__shfl_xor_sync(~0U, weight.top, reach),
                             __shfl_xor_sync(~0U, weight.total, reach)});
  }
  return weight;
}

template <int Lanes>
__device__ void softmax_rows(const int* rows, int count, const int* offsets, float* scores) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x, item = thread / Lanes;
  const int begin = item < count ? offsets[rows[item]] + thread % Lanes : 0;
  const int end = item < count ? offsets[rows[item] + 1] : 0;

  Weight weight{-3e38F, 0};
  for (int entry = begin; entry < end; entry += Lanes) weight = merged(weight, {scores[entry], 1});
  weight = merged_across<(Lanes < 32 ? Lanes : 32)>(weight);
  if constexpr (Lanes == 1024) {
    __shared__ Weight of_warps[32];
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = weight;
    __syncthreads();
    weight = merged_across<32>(of_warps[threadIdx.x % 32]);
  }

  const float scale = 1 / weight.total;
  for (int entry = begin; entry < end; entry += Lanes)
    scores[entry] = __expf(scores[entry] - weight.top) * scale;
}

extern "C" __global__ void softmax_8(const int* rows, int count, const int* offsets, float* x) {
  softmax_rows<8>(rows, count, offsets, x);
}

extern "C" __global__ void softmax_32(const int* rows, int count, const int* offsets, float* x) {
  softmax_rows<32>(rows, count, offsets, x);
}

extern "C" __global__ void softmax_1024(const int* rows, int count, const int* offsets, float* x) {
  softmax_rows<1024>(rows, count, offsets, x);
}
