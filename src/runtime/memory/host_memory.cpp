// Touching a fresh page costs several times what streaming through it does, so large blocks are
// kept for reuse.
#include "runtime/memory/host_memory.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "dsl/errors.hpp"
#include "runtime/memory/memory_limit.hpp"
#include "support/block_pool.hpp"
#include "support/never_destroyed.hpp"
#include "support/sanitizers.hpp"

namespace dsl::detail {
namespace {

constexpr std::size_t alignment = 64;
constexpr std::size_t pooled_from = std::size_t{128} << 10;
constexpr std::size_t huge_page = std::size_t{2} << 20;
constexpr std::size_t stagger_places = 32, stagger_step = 17 * alignment;
constexpr std::size_t most_pooled_blocks = 64;
constexpr Index most_pooled_bytes = Index{4} << 30;

BlockPool& host_pool() {
  return never_destroyed([] {
    return BlockPool(most_pooled_blocks, std::min(most_pooled_bytes, machine_memory() / 8),
                     [](BlockPool::Block block) { munmap(block.start, block.bytes); });
  });
}

/// Relaxed, so that they hide no race from ThreadSanitizer.
class HostUsage {
 public:
  void add(Index bytes) {
    allocated_.fetch_add(bytes, relaxed);
    if (bytes > 0) note_peak();
  }

  void set_cached(Index bytes) {
    cached_.store(bytes, relaxed);
    note_peak();
  }

  Index peak() const { return peak_.load(relaxed); }
  void restart_peak() { peak_.store(in_use(), relaxed); }

  /// With the pool, all blocks take at most two and a half times the peak.
  Index room_for_pool() const {
    return std::max<Index>(peak() / 2 * 5 - allocated_.load(relaxed), 0);
  }

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;

  Index in_use() const { return allocated_.load(relaxed) - cached_.load(relaxed); }

  void note_peak() {
    const Index now = in_use();
    for (Index seen = peak(); now > seen && !peak_.compare_exchange_weak(seen, now, relaxed);) {
    }
  }

  std::atomic<Index> allocated_ = 0, cached_ = 0, peak_ = 0;
};

constinit HostUsage host_usage;

[[noreturn]] void refuse(Index bytes) {
  throw MemoryError(fmt::format("the system refused an allocation of {}", amount_text(bytes)));
}

/// The pool gives way to a rising peak, so that what a program's setup left adds nothing to it. As
/// it gives no more than the rise, a loop that keeps its results still finds its temporaries there.
void make_way_for(Index rise) {
  static constinit std::atomic<Index> owed = 0;
  const Index left = host_pool().release_up_to(owed.exchange(0, std::memory_order_relaxed) + rise);
  if (host_pool().held() > 0) owed.fetch_add(left, std::memory_order_relaxed);
}

/// Arrays that all start on a page boundary compete for the same cache sets when read in step.
std::size_t next_stagger() {
  static constinit std::atomic<std::size_t> made = 0;
  return made++ % stagger_places * stagger_step;
}

void* map_block(std::size_t bytes) {
  const auto map = [&] {
    return mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  };
  // The memory check counts the pool as free, which a block this large may need it to be.
  if (std::cmp_greater(bytes, machine_memory() / 16)) host_pool().release_all();
  void* start = map();
  if (start == MAP_FAILED) {
    host_pool().release_all();
    start = map();
  }
  if (start == MAP_FAILED) refuse(static_cast<Index>(bytes));
#ifdef MADV_HUGEPAGE
  if (bytes >= 2 * huge_page) madvise(start, bytes, MADV_HUGEPAGE);
#endif
  return start;
}

std::shared_ptr<void> allocate_small(std::size_t bytes, Contents contents) {
  void* start = nullptr;
  if (posix_memalign(&start, alignment, std::max<std::size_t>(bytes, 1)) != 0) {
    refuse(static_cast<Index>(bytes));
  }
  if (contents == Contents::zeros) std::memset(start, 0, bytes);
  host_usage.add(static_cast<Index>(bytes));
  return {start, [bytes](void* block) {
            std::free(block);
            host_usage.add(-static_cast<Index>(bytes));
          }};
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

  const bool staggered = size >= 2 * huge_page;
  const std::size_t rounded =
      BlockPool::rounded_up(size + (staggered ? stagger_places * stagger_step : 0));
  void* start = untouched ? nullptr : host_pool().take(rounded);
  const bool fresh = start == nullptr;
  if (fresh) start = map_block(rounded);
  std::byte* const data = static_cast<std::byte*>(start) + (staggered ? next_stagger() : 0);
  if (!fresh && contents == Contents::zeros) std::memset(data, 0, size);
  const Index peak_before = host_usage.peak();
  host_usage.add(bytes);
  if (const Index rise = host_usage.peak() - peak_before; fresh && rise > 0) make_way_for(rise);
  if (fresh) host_pool().shrink_to(host_usage.room_for_pool());
  return {data, [start, rounded, bytes](void*) {
            host_usage.add(-bytes);
            host_pool().give_back({start, rounded});
          }};
}

Index pooled_bytes() { return host_pool().held(); }

Index most_bytes_in_use() { return host_usage.peak(); }

void set_cached_bytes(Index bytes) { host_usage.set_cached(bytes); }

void release_host_pool() {
  host_pool().release_all();
  host_usage.restart_peak();
}

}  // namespace dsl::detail
