// What an emulated kernel and the emulated driver share. It includes nothing, as kernels cannot.
#pragma once

namespace sparsefuse_test::emulator {

struct Dim3 {
  unsigned x, y, z;
};

enum class Meeting {
  block_barrier,  ///< answers how many threads sent 1
  warp_barrier,
  ballot,
  match,
  from_lane,
  from_xor,
  from_above,
  from_below,
  ptx
};

/// One thread's inline PTX statement. Its address is the value that `Meeting::ptx` sends.
struct PtxCall {
  const char* text;
  void* const* operands;
  const char* shared_origin;  ///< what addresses in shared memory count from
};

/// Waits for the threads that `mask` names, or for the block. `operand` picks a shuffle's source,
/// and tells one block barrier from another.
using Meet = unsigned long long(Meeting meeting, unsigned mask, unsigned long long value,
                                int operand, int width);

/// The running thread's view of its launch. Each module has one.
struct ThreadView {
  Dim3 thread, block, block_size, grid_size;
  Meet* meet;
  void (*set_conditional)(unsigned long long handle, unsigned value);
};

struct KernelEntry {
  static constexpr int most_parameters = 32;

  void (*run)(void* const* arguments);
  ThreadView* view;
  int most_threads;
  int parameters;
  unsigned long parameter_sizes[most_parameters];
};

}  // namespace sparsefuse_test::emulator
