// Runs a kernel's threads on the calling thread, one at a time. Not thread-safe.
#pragma once

#include <string>

#include "emulator/kernel_abi.hpp"

namespace sparsefuse_test::emulator {

enum class ThreadOrder;

inline constexpr unsigned most_threads_in_block = 1024;

struct Launch {
  const KernelEntry* kernel;
  void* const* arguments;
  Dim3 grid, block;
  ThreadOrder order;
  unsigned long long seed;
};

struct GridOutcome {
  /// What went wrong at a barrier or a shuffle, or "".
  std::string fault;
  bool barrier_seen = false;
};

GridOutcome run_grid(const Launch& launch);

}  // namespace sparsefuse_test::emulator
