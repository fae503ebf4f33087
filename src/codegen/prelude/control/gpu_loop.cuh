// The test of a loop in a CUDA graph, before its first run and after each.
#pragma once

#include "codegen/prelude/control/control_abi.hpp"

extern "C" __device__ void cudaGraphSetConditional(unsigned long long handle, unsigned value);

namespace dsl::detail::prelude {

inline void test_loop(const LoopArguments& args) {
  if (threadIdx.x != 0) return;
  const Loop& loop = args.loop;
  if (args.has_run) *loop.runs_left -= 1;
  const double go = loop.go_is_double ? *(const double*)loop.go : *(const float*)loop.go;
  cudaGraphSetConditional(args.condition, go != 0 && *loop.runs_left > 0);
}

}  // namespace dsl::detail::prelude
