// The device side of probes.cpp.

/// Groups of 8 lanes leave early, loop for different counts and branch inside the loop. Each turn
/// adds the sum of the group's lane numbers (28), doubled on every third.
extern "C" __global__ void shuffle_in_diverged_groups(int* totals) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x, group = thread / 8;
  const unsigned mask = 0xffU << (threadIdx.x % 32 / 8 * 8);
  if (group % 5 == 4) return;
  int total = 0;
  for (int turn = 0; turn < group % 7; ++turn) {
    int sum = thread % 8;
    for (int reach = 4; reach > 0; reach /= 2) sum += __shfl_xor_sync(mask, sum, reach, 8);
    if ((turn + group) % 3 == 0) sum += __shfl_sync(mask, sum, turn, 8);
    total += sum;
  }
  totals[thread] = total;
}

struct LargeParameter {
  int values[4096];
};

extern "C" __global__ void copy_parameter(const __grid_constant__ LargeParameter from, int* to) {
  const int n = blockIdx.x * blockDim.x + threadIdx.x;
  to[n] = from.values[n];
}

/// Slow enough that work which fails to wait for it reads the old values.
extern "C" __global__ void fill_late(float* values, float value) {
  const long long start = clock64();
  while (clock64() - start < 200'000'000) {
  }
  values[threadIdx.x] = value;
}

extern "C" __global__ void add_term(float* total, float term) { *total += term; }
