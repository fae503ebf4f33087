#include "runtime/pattern_memo.hpp"

#include <algorithm>
#include <list>

#include "runtime/locks.hpp"
#include "runtime/memory_limit.hpp"

namespace dsl::detail {
namespace {

constexpr std::size_t most_memos = 256;
/// Together they take up to a quarter of the memory. The newest one always stays.
constexpr Index memo_share_divisor = 4;

struct Memo {
  PatternMemo::Key key;
  std::shared_ptr<const void> result;
  Index bytes;
};

/// Most recently used first. Dropping a result may kill a pattern, which comes back here, so
/// results are moved out under the lock and dropped after it.
std::list<Memo>& memos() {
  static auto& list = *new std::list<Memo>;  // never destroyed: patterns may outlive it at exit
  return list;
}

}  // namespace

std::shared_ptr<const void> PatternMemo::find(const Key& key) {
  const auto lock = hold(Lock::patterns);
  const auto found = std::ranges::find(memos(), key, &Memo::key);
  if (found == memos().end()) return nullptr;
  memos().splice(memos().begin(), memos(), found);
  return found->result;
}

void PatternMemo::insert(const Key& key, std::shared_ptr<const void> result, Index bytes) {
  for (const Pattern* pattern : key.patterns) {
    if (pattern != nullptr) pattern->memoized_ = true;
  }
  Index room = machine_memory() / memo_share_divisor - bytes;
  std::list<Memo> dropped;
  const auto lock = hold(Lock::patterns);
  auto first_dropped = memos().begin();
  for (std::size_t kept = 1; kept < most_memos && first_dropped != memos().end(); ++kept) {
    room -= first_dropped->bytes;
    if (room < 0) break;
    ++first_dropped;
  }
  dropped.splice(dropped.end(), memos(), first_dropped, memos().end());
  memos().push_front({key, std::move(result), bytes});
}

void PatternMemo::forget(const Pattern* dying) {
  std::list<Memo> dropped;
  const auto lock = hold(Lock::patterns);
  for (auto memo = memos().begin(); memo != memos().end();) {
    const auto current = memo++;
    if (std::ranges::count(current->key.patterns, dying) > 0) {
      dropped.splice(dropped.end(), memos(), current);
    }
  }
}

}  // namespace dsl::detail
