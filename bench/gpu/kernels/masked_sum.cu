// Adds to `total` the entries of C at which the mask has one. Rows are sorted, and each gets a
// warp.
extern "C" __global__ void masked_sum(int rows, const int* mask_offsets, const int* mask_cols,
                                      const int* offsets, const int* cols, const double* values,
                                      double* total) {
  const int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  const int end = offsets[row + 1];
  double sum = 0;
  for (int entry = mask_offsets[row] + lane; entry < mask_offsets[row + 1]; entry += 32) {
    const int col = mask_cols[entry];
    int low = offsets[row], high = end;
    while (low < high) {
      const int middle = low + (high - low) / 2;
      if (cols[middle] < col) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    if (low < end && cols[low] == col) sum += values[low];
  }
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0U, sum, distance);
  if (lane == 0) atomicAdd(total, sum);
}
