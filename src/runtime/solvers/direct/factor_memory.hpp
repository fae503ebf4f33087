// Memory that is reserved for what the analysis predicts, and grows if pivoting needs more.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>
#include <vector>

#include "runtime/memory/host_memory.hpp"
#include "runtime/memory/memory_limit.hpp"
#include "support/index_arithmetic.hpp"

namespace dsl::detail::direct {

/// Counts what one factorization holds. Threads may share it.
class MemoryAccount {
 public:
  explicit MemoryAccount(const MemoryLimit& limit) : limit_(limit) {}

  /// Throws `MemoryError` unless there is room for so much more.
  void check(Index bytes) const {
    // What is held already is no longer among the free memory.
    limit_.check(limit_.is_chosen() ? saturating_sum(held_, bytes) : bytes,
                 [] { return "a sparse factor"; });
  }
  void add(Index bytes) { held_ += bytes; }
  Index held() const { return held_; }

 private:
  MemoryLimit limit_;
  std::atomic<Index> held_ = 0;
};

template <class T>
class Numbers {
 public:
  T* data() const { return static_cast<T*>(memory_.get()); }
  Index size() const { return size_; }

  /// Makes room for at least `count`, of which the first `kept` keep their values.
  void reserve(Index count, MemoryAccount& account, Index kept = 0) {
    if (count <= size_) return;
    const Index size = std::max(count, size_ + size_ / 2);
    account.check(saturating_product(size, sizeof(T)));
    std::shared_ptr<void> larger = allocate_host(size * Index{sizeof(T)});
    std::copy_n(data(), kept, static_cast<T*>(larger.get()));
    account.add((size - size_) * Index{sizeof(T)});
    memory_ = std::move(larger);
    size_ = size;
  }

 private:
  std::shared_ptr<void> memory_;
  Index size_ = 0;
};

/// Hands out panels, which stay where they are until it is cleared.
template <class T>
class alignas(cache_line) PanelStore {
 public:
  PanelStore(Index predicted, MemoryAccount& account) : blocks_(1), size_(predicted) {
    blocks_[0].reserve(predicted, account);
  }

  void clear() { block_ = used_ = 0; }

  T* take(Index count, MemoryAccount& account) {
    if (used_ + count > blocks_[block_].size()) {
      if (block_ + 1 == std::ssize(blocks_)) blocks_.emplace_back();
      Numbers<T>& next = blocks_[++block_];
      used_ = 0;
      size_ -= next.size();
      if (next.size() < count) next.reserve(std::max(count, size_ / 4), account);
      size_ += next.size();
    }
    return blocks_[block_].data() + std::exchange(used_, used_ + count);
  }

 private:
  std::vector<Numbers<T>> blocks_;
  Index size_, block_ = 0, used_ = 0;
};

}  // namespace dsl::detail::direct
