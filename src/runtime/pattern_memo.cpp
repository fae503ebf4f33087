#include "runtime/pattern_memo.hpp"

#include <algorithm>
#include <list>

#include "runtime/host_memory.hpp"
#include "runtime/locks.hpp"
#include "runtime/memory_limit.hpp"

namespace dsl::detail {
namespace {

constexpr std::size_t most_memos = 256;
/// Together they take up to a quarter of the memory, and those that nothing uses take no more than
/// the most that has been in use. The newest one always stays.
constexpr Index memo_share_divisor = 4;

struct Memo {
  PatternMemo::Key key;
  std::shared_ptr<const void> result;
  Index bytes;

  Index idle_bytes() const { return result.use_count() == 1 ? bytes : 0; }
};

/// Most recently used first. Dropping a result may kill a pattern, which comes back here, so
/// results are moved out under the lock and dropped after it.
std::list<Memo>& memos() {
  static auto& list = *new std::list<Memo>;  // never destroyed: patterns may outlive it at exit
  return list;
}

/// Nothing says when a result falls out of use, so they are counted whenever the list may change.
void count_idle_memos() {
  Index bytes = 0;
  for (const Memo& memo : memos()) bytes += memo.idle_bytes();
  set_cached_bytes(bytes);
}

/// Asks about each memo in turn, from the most recently used.
template <class Unwanted>
void forget_memos(Unwanted unwanted) {
  std::list<Memo> dropped;
  auto lock = hold(Lock::patterns);
  for (auto memo = memos().begin(); memo != memos().end();) {
    const auto current = memo++;
    if (unwanted(*current)) dropped.splice(dropped.end(), memos(), current);
  }
  if (dropped.empty()) return;
  lock.unlock();
  dropped.clear();
  lock.lock();
  count_idle_memos();
}

}  // namespace

std::shared_ptr<const void> PatternMemo::find(const Key& key) {
  const auto lock = hold(Lock::patterns);
  const auto found = std::ranges::find(memos(), key, &Memo::key);
  if (found == memos().end()) {
    count_idle_memos();
    return nullptr;
  }
  memos().splice(memos().begin(), memos(), found);
  return found->result;
}

void PatternMemo::insert(const Key& key, std::shared_ptr<const void> result, Index bytes) {
  // A view of the caller's arrays is in use too, with values of about the same size.
  Index borrowed_bytes = 0;
  for (const Pattern* pattern : key.patterns) {
    if (pattern == nullptr) continue;
    pattern->memoized_ = true;
    if (!pattern->offsets().owned())
      borrowed_bytes = std::max(borrowed_bytes, 2 * bytes_held_by(*pattern));
  }
  Index room = machine_memory() / memo_share_divisor - bytes;
  Index idle_room = most_bytes_in_use() + borrowed_bytes;
  std::size_t kept = 1;
  forget_memos([&](const Memo& memo) {
    const Index idle = memo.idle_bytes();
    if (kept == most_memos || memo.bytes > room || idle > idle_room) return true;
    ++kept;
    room -= memo.bytes;
    idle_room -= idle;
    return false;
  });
  const auto lock = hold(Lock::patterns);
  memos().push_front({key, std::move(result), bytes});
}

void PatternMemo::forget(const Pattern* dying) {
  forget_memos([&](const Memo& memo) { return std::ranges::count(memo.key.patterns, dying) > 0; });
}

void PatternMemo::forget_all() {
  forget_memos([](const Memo& /*memo*/) { return true; });
}

}  // namespace dsl::detail
