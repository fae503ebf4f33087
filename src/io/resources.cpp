#include "io/resources.hpp"

#include "runtime/memory/host_memory.hpp"
#include "runtime/memory/memory_limit.hpp"
#include "support/parallel.hpp"

namespace dsl::detail::io {

std::shared_ptr<void> allocate_for_file(Index bytes) {
  MemoryLimit().check(bytes, [] { return "holding its contents"; });
  return allocate_host(bytes);
}

void check_unpacked_size(Index bytes) {
  MemoryLimit(machine_memory()).check(bytes, [] { return "unpacking it"; });
}

void on_each_thread(const std::function<void()>& work) {
  const int threads = num_threads();
  parallel_for_chunks(Chunks(threads), threads, [&](int, Index) { work(); });
}

std::size_t text_block_bytes() { return std::size_t{512} << 10; }

}  // namespace dsl::detail::io
