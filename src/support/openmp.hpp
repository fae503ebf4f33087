// The OpenMP runtime, through the entry points that GCC's, LLVM's and Intel's all export. So the
// library builds where Clang has no <omp.h>, and joins whichever runtime the program has.
#pragma once

namespace dsl::detail::openmp {

/// What GCC makes of `#pragma omp parallel`. Each thread calls `work(data)`, which must not throw.
void run_team(void (*work)(void*), void* data, unsigned threads,
              unsigned flags = 0) asm("GOMP_parallel");

int thread_number() asm("omp_get_thread_num");
int in_parallel() asm("omp_in_parallel");
int max_threads() asm("omp_get_max_threads");
void set_max_threads(int count) asm("omp_set_num_threads");

enum class Pause : int { soft = 1 };
/// Lets go of the idle threads. The next team starts new ones.
int pause(Pause kind) asm("omp_pause_resource_all");

}  // namespace dsl::detail::openmp
