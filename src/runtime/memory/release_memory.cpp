#include <malloc.h>

#include "dsl/runtime.hpp"
#include "runtime/cuda/cuda_backend.hpp"
#include "runtime/memory/host_memory.hpp"
#include "runtime/patterns/pattern_memo.hpp"
#include "support/stack_room.hpp"

void dsl::release_memory() {
  using namespace detail;
  PatternMemo::forget_all();  // first, since their arrays go to the pools
  release_gpu_pools();
  release_host_pool();
  release_spare_stacks();
#ifdef __GLIBC__
  malloc_trim(0);  // small blocks come from the heap
#endif
}
