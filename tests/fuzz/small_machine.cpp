// In place of the runtime: one thread and little memory, so that short inputs reach the limits.
#include <cstdlib>

#include "harness.hpp"
#include "io/resources.hpp"

namespace dsl::detail::io {

std::shared_ptr<void> allocate_for_file(Index bytes) {
  check_unpacked_size(bytes);
  return {std::malloc(bytes), [](void* block) { std::free(block); }};
}

void check_unpacked_size(Index bytes) {
  fuzz::require(bytes >= 0, "no size is negative");
  if (bytes > Index{1} << 20) throw MemoryError("the fuzzer's limit is 1 MiB");
}

void on_each_thread(const std::function<void()>& work) { work(); }

std::size_t text_block_bytes() { return fuzz::block_bytes; }

}  // namespace dsl::detail::io
