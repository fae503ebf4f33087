// Freed memory that is kept for reuse, because asking the system or a driver is slow.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "dsl/detail/types.hpp"

namespace dsl::detail {

class BlockPool {
 public:
  struct Block {
    void* start = nullptr;
    std::size_t bytes = 0;
  };

  /// Eight sizes for each power of two, so that similar requests share blocks.
  static std::size_t rounded_up(std::size_t bytes);

  /// `release` gets the blocks that the pool does not keep, and must not throw.
  BlockPool(std::size_t most_blocks, Index most_bytes, std::function<void(Block)> release);

  /// A block of exactly this size, or null.
  void* take(std::size_t bytes);
  void give_back(Block block);
  /// Releases the oldest blocks until it holds at most `bytes`.
  void shrink_to(Index bytes);
  /// Releases the oldest blocks, as far as they fit in `bytes`. It returns what is left of those.
  Index release_up_to(Index bytes);
  void release_all() { shrink_to(0); }
  Index held() const;

 private:
  std::size_t most_blocks_;
  Index most_bytes_;
  std::function<void(Block)> release_;
  std::vector<Block> blocks_;  // oldest first
  Index held_ = 0;
};

}  // namespace dsl::detail
