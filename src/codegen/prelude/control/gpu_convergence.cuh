// One block judges all the columns of a solve.
#pragma once

#include "codegen/prelude/control/convergence.hpp"
#include "codegen/prelude/gpu_abi.hpp"

namespace dsl::detail::prelude {

template <class T>
inline void judge_solve(const JudgeArguments& args) {
  __shared__ Judgement parts[threads_per_block];
  const long thread = threadIdx.x;
  if (thread < args.columns) parts[thread] = judge_columns<T>(args, thread, threads_per_block);
  __syncthreads();
  if (thread != 0) return;
  for (long other = 1; other < threads_per_block && other < args.columns; ++other)
    parts[0].include(parts[other], args.progress);
  give_verdict(args, parts[0]);
}

}  // namespace dsl::detail::prelude
