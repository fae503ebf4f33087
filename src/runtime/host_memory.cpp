// Touching a fresh page costs several times what streaming through it does, so large blocks are
// kept for reuse.
#include "runtime/host_memory.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

#include "dsl/errors.hpp"
#include "runtime/locks.hpp"
#include "runtime/memory_limit.hpp"
#include "runtime/sanitizers.hpp"

namespace dsl::detail {
namespace {

constexpr std::size_t alignment = 64;
constexpr std::size_t pooled_from = std::size_t{128} << 10;
constexpr std::size_t huge_page = std::size_t{2} << 20;
constexpr std::size_t most_pooled_blocks = 64;
constexpr Index most_pooled_bytes = Index{4} << 30;

struct Block {
  void* start = nullptr;
  std::size_t bytes = 0;
};

class Pool {
 public:
  static Pool& instance() {
    static Pool& pool = *new Pool;  // never destroyed: tensors may outlive it at exit
    return pool;
  }

  Block take(std::size_t bytes) {
    const auto lock = hold(Lock::pool);
    const auto found = std::find_if(blocks_.rbegin(), blocks_.rend(),
                                    [&](const Block& block) { return block.bytes == bytes; });
    if (found == blocks_.rend()) return {};
    const Block block = *found;
    blocks_.erase(std::next(found).base());
    held_ -= static_cast<Index>(bytes);
    return block;
  }

  void give_back(Block block) {
    const auto lock = hold(Lock::pool);
    blocks_.push_back(block);
    held_ += static_cast<Index>(block.bytes);
    shrink_to(std::min(most_pooled_bytes, machine_memory() / 8));
  }

  void release_all() {
    const auto lock = hold(Lock::pool);
    shrink_to(0);
  }

  Index held() const {
    const auto lock = hold(Lock::pool);
    return held_;
  }

 private:
  Pool() { blocks_.reserve(most_pooled_blocks + 1); }  // so that giving back cannot throw

  void shrink_to(Index bytes) {
    while (held_ > bytes || blocks_.size() > most_pooled_blocks) {
      munmap(blocks_.front().start, blocks_.front().bytes);
      held_ -= static_cast<Index>(blocks_.front().bytes);
      blocks_.erase(blocks_.begin());
    }
  }

  std::vector<Block> blocks_;  // oldest first
  Index held_ = 0;
};

[[noreturn]] void refuse(Index bytes) {
  throw MemoryError(fmt::format("the system refused an allocation of {}", amount_text(bytes)));
}

/// Eight sizes for each power of two, so that similar requests share blocks.
std::size_t rounded_up(std::size_t bytes) {
  const std::size_t step = std::bit_floor(bytes) / 8;
  return (bytes + step - 1) / step * step;
}

Block map_block(std::size_t bytes) {
  const auto map = [&] {
    return mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  };
  // The memory check counts the pool as free, which a block this large may need it to be.
  if (std::cmp_greater(bytes, machine_memory() / 16)) Pool::instance().release_all();
  void* start = map();
  if (start == MAP_FAILED) {
    Pool::instance().release_all();
    start = map();
  }
  if (start == MAP_FAILED) refuse(static_cast<Index>(bytes));
#ifdef MADV_HUGEPAGE
  if (bytes >= 2 * huge_page) madvise(start, bytes, MADV_HUGEPAGE);
#endif
  return {start, bytes};
}

std::shared_ptr<void> allocate_small(std::size_t bytes, Contents contents) {
  void* start = nullptr;
  if (posix_memalign(&start, alignment, std::max<std::size_t>(bytes, 1)) != 0) {
    refuse(static_cast<Index>(bytes));
  }
  if (contents == Contents::zeros) std::memset(start, 0, bytes);
  return {start, [](void* block) { std::free(block); }};
}

}  // namespace

std::shared_ptr<void> allocate_host(Index bytes, Contents contents) {
  const auto size = static_cast<std::size_t>(bytes);
  if (size < pooled_from) return allocate_small(size, contents);
  if (bytes > machine_memory()) {
    throw MemoryError(
        fmt::format("an allocation needs {}, but the limit is {}, all the memory here",
                    amount_text(bytes), amount_text(machine_memory())));
  }
  // Fresh pages are zero already, and cost nothing until they are touched.
  const bool untouched = contents == Contents::zeros && size >= 32 * huge_page;
  if (allocations_are_exact && !untouched) return allocate_small(size, contents);

  const std::size_t rounded = rounded_up(size);
  Block block = untouched ? Block{} : Pool::instance().take(rounded);
  if (block.start == nullptr) {
    block = map_block(rounded);
  } else if (contents == Contents::zeros) {
    std::memset(block.start, 0, size);
  }
  return {block.start, [block](void*) { Pool::instance().give_back(block); }};
}

Index pooled_bytes() { return Pool::instance().held(); }

}  // namespace dsl::detail
