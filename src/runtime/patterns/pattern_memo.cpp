#include "runtime/patterns/pattern_memo.hpp"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <tuple>

#include "runtime/memory/host_memory.hpp"
#include "runtime/memory/memory_limit.hpp"
#include "runtime/patterns/device_patterns.hpp"
#include "support/locks.hpp"
#include "support/lru_cache.hpp"
#include "support/never_destroyed.hpp"

namespace dsl::detail {
namespace {

constexpr std::size_t most_memos = 256;
/// Together they take up to a quarter of the memory, and those that nothing uses take no more than
/// the most that has been in use. Each GPU has a limit of its own. The newest one always stays.
constexpr Index memo_share_divisor = 4;

struct MemoKeyHash {
  std::size_t operator()(const PatternMemo::Key& key) const {
    return boost::hash_value(std::tie(key.kind, key.patterns, key.details));
  }
};

/// A memo's weight is its bytes.
using Memos = LruCache<PatternMemo::Key, std::shared_ptr<const void>, MemoKeyHash>;
using Memo = Memos::Entry;

Memos& memos() {
  return never_destroyed([] { return Memos(); });
}

Index bytes_of(const Memo& memo) { return static_cast<Index>(memo.weight); }
Index idle_bytes_of(const Memo& memo) { return memo.value.use_count() == 1 ? bytes_of(memo) : 0; }

/// Nothing says when a result falls out of use, so they are counted whenever the memos may change.
void count_idle_memos() {
  Index bytes = 0;
  for (const Memo& memo : memos().entries())
    bytes += memo.key.device.is_cpu() ? idle_bytes_of(memo) : 0;
  set_cached_bytes(bytes);
}

/// Dropping a result may kill a pattern, which comes back here, so that happens outside the lock.
template <class Unwanted>
void forget_memos(Unwanted unwanted) {
  auto lock = hold(Lock::patterns);
  Memos::Entries dropped = memos().take_out(unwanted);
  if (dropped.empty()) return;
  lock.unlock();
  dropped.clear();
  lock.lock();
  count_idle_memos();
}

}  // namespace

std::shared_ptr<const void> PatternMemo::find(const Key& key) {
  const auto lock = hold(Lock::patterns);
  std::shared_ptr<const void> found = memos().find(key);
  if (!found) count_idle_memos();
  return found;
}

void PatternMemo::insert(const Key& key, const std::shared_ptr<const void>& result, Index bytes) {
  // A view of the caller's arrays is in use too, with values of about the same size.
  Index borrowed_bytes = 0;
  for (const Pattern* pattern : key.patterns) {
    if (pattern == nullptr) continue;
    pattern->memoized_ = true;
    if (!pattern->owned()) borrowed_bytes = std::max(borrowed_bytes, 2 * bytes_held_by(*pattern));
  }
  const DevicePatterns* const gpu = patterns_on(key.device);
  Index room = gpu != nullptr ? max_index : machine_memory() / memo_share_divisor - bytes;
  Index idle_room = gpu != nullptr ? gpu->room_for_memos() : most_bytes_in_use() + borrowed_bytes;
  std::size_t kept = 1;
  forget_memos([&](const Memo& memo) {
    const bool competes = memo.key.device == key.device;
    const Index held = competes ? bytes_of(memo) : 0, idle = competes ? idle_bytes_of(memo) : 0;
    if (kept == most_memos || (competes && (held > room || idle > idle_room))) return true;
    ++kept;
    room -= held;
    idle_room -= idle;
    return false;
  });
  const auto lock = hold(Lock::patterns);
  memos().insert(key, result, static_cast<std::size_t>(bytes));
}

void PatternMemo::forget(const Pattern* dying) {
  forget_memos([&](const Memo& memo) { return std::ranges::count(memo.key.patterns, dying) > 0; });
}

void PatternMemo::forget_all() {
  forget_memos([](const Memo& /*memo*/) { return true; });
}

}  // namespace dsl::detail
