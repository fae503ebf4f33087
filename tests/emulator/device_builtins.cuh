// What NVRTC has built in, for the host compiler. It goes in front of each emulated kernel.
#pragma once

#include "emulator/kernel_abi.hpp"

#define __CUDACC_RTC__ 1
#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// Blocks run one after another.
#define __shared__ static

using size_t = decltype(sizeof(0));

extern "C" {
float fmaf(float, float, float);
double fma(double, double, double);
float sqrtf(float);
double sqrt(double);
float powf(float, float);
double pow(double, double);
float sinf(float);
double sin(double);
float cosf(float);
double cos(double);
float tanf(float);
double tan(double);
}

struct alignas(8) float2 {
  float x, y;
};
struct alignas(16) float4 {
  float x, y, z, w;
};
struct alignas(16) double2 {
  double x, y;
};

namespace emulation {

using namespace sparsefuse_test::emulator;

static ThreadView view;

template <class T>
inline T shuffle(Meeting meeting, unsigned mask, T x, int operand, int width) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8);
  if constexpr (sizeof(T) == 4) {
    return __builtin_bit_cast(
        T, unsigned(view.meet(meeting, mask, __builtin_bit_cast(unsigned, x), operand, width)));
  } else {
    return __builtin_bit_cast(
        T, view.meet(meeting, mask, __builtin_bit_cast(unsigned long long, x), operand, width));
  }
}

// Takes the place of an `asm` statement.
template <class... Operands>
inline void ptx(const char* text, const Operands&... operands) {
  static_assert(((sizeof(Operands) == 4) && ...), "only 32-bit registers are emulated");
  void* const addresses[] = {(void*)&operands...};
  const PtxCall call{text, addresses, (const char*)&view};
  view.meet(Meeting::ptx, ~0U, (unsigned long long)&call, 0, 32);
}

template <auto Kernel, class = decltype(Kernel)>
struct Entry;

template <auto Kernel, class... Parameters>
struct Entry<Kernel, void (*)(Parameters...)> {
  Entry(const Parameters&... arguments) { Kernel(arguments...); }

  // Braces evaluate their contents from left to right.
  static void run(void* const* arguments) { Entry{*(const Parameters*)*arguments++...}; }

  static constexpr KernelEntry described(int most_threads = 1024, int = 0) {
    return {run, &view, most_threads, sizeof...(Parameters), {sizeof(Parameters)...}};
  }
};

}  // namespace emulation

#define threadIdx (::emulation::view.thread)
#define blockIdx (::emulation::view.block)
#define blockDim (::emulation::view.block_size)
#define gridDim (::emulation::view.grid_size)
constexpr int warpSize = 32;

inline void __syncthreads(int line = __builtin_LINE()) {
  emulation::view.meet(emulation::Meeting::block_barrier, 0, 0, line, 32);
}

inline int __syncthreads_count(int vote, int line = __builtin_LINE()) {
  return emulation::view.meet(emulation::Meeting::block_barrier, 0, vote != 0, line, 32);
}

inline int __syncthreads_or(int vote, int line = __builtin_LINE()) {
  return __syncthreads_count(vote, line) != 0;
}

inline int __syncthreads_and(int vote, int line = __builtin_LINE()) {
  return __syncthreads_count(!vote, line) == 0;
}

// One thread runs at a time, so each sees all earlier writes.
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}

inline void __syncwarp(unsigned mask = ~0U) {
  emulation::view.meet(emulation::Meeting::warp_barrier, mask, 0, 0, 32);
}

inline unsigned __ballot_sync(unsigned mask, int vote) {
  return emulation::view.meet(emulation::Meeting::ballot, mask, vote != 0, 0, 32);
}

inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

template <class T>
inline unsigned __match_any_sync(unsigned mask, T x) {
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &x, sizeof(x));
  return emulation::view.meet(emulation::Meeting::match, mask, bits, 0, 32);
}

template <class T>
inline T __shfl_sync(unsigned mask, T x, int lane, int width = 32) {
  return emulation::shuffle(emulation::Meeting::from_lane, mask, x, lane, width);
}

template <class T>
inline T __shfl_xor_sync(unsigned mask, T x, int distance, int width = 32) {
  return emulation::shuffle(emulation::Meeting::from_xor, mask, x, distance, width);
}

template <class T>
inline T __shfl_down_sync(unsigned mask, T x, unsigned distance, int width = 32) {
  return emulation::shuffle(emulation::Meeting::from_above, mask, x, distance, width);
}

template <class T>
inline T __shfl_up_sync(unsigned mask, T x, unsigned distance, int width = 32) {
  return emulation::shuffle(emulation::Meeting::from_below, mask, x, distance, width);
}

inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __ffsll(long long bits) { return __builtin_ffsll(bits); }
inline int __clz(int bits) { return bits == 0 ? 32 : __builtin_clz(bits); }
inline int __clzll(long long bits) { return bits == 0 ? 64 : __builtin_clzll(bits); }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }

// Shared memory is static, and so within 32 bits of the module's other variables.
inline size_t __cvta_generic_to_shared(const void* address) {
  return (size_t)address - (size_t)&emulation::view;
}

// Integers only: a floating-point sum would depend on the order of the threads.
#define EMULATED_ATOMIC(name, builtin)          \
  template <class T>                            \
  inline T name(T* place, decltype(+T()) x) {   \
    return builtin(place, x, __ATOMIC_RELAXED); \
  }
EMULATED_ATOMIC(atomicAdd, __atomic_fetch_add)
EMULATED_ATOMIC(atomicSub, __atomic_fetch_sub)
EMULATED_ATOMIC(atomicOr, __atomic_fetch_or)
EMULATED_ATOMIC(atomicAnd, __atomic_fetch_and)
EMULATED_ATOMIC(atomicXor, __atomic_fetch_xor)
EMULATED_ATOMIC(atomicExch, __atomic_exchange_n)
#undef EMULATED_ATOMIC

template <class T>
inline T atomicMax(T* place, decltype(+T()) x) {
  return atomicExch(place, *place < x ? x : *place);
}

template <class T>
inline T atomicMin(T* place, decltype(+T()) x) {
  return atomicExch(place, x < *place ? x : *place);
}

template <class T>
inline T atomicCAS(T* place, decltype(+T()) expected, decltype(+T()) x) {
  return atomicExch(place, *place == expected ? x : *place);
}

extern "C" void cudaGraphSetConditional(unsigned long long handle, unsigned value) {
  emulation::view.set_conditional(handle, value);
}
