// Apart from the other probes' kernels, since the driver must resolve this call as it loads them.
extern "C" __device__ void cudaGraphSetConditional(unsigned long long, unsigned);

extern "C" __global__ void go_on_below(unsigned long long handle, const float* count,
                                       const float* limit) {
  cudaGraphSetConditional(handle, *count < *limit);
}
