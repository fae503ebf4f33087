#include "support/block_pool.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "support/locks.hpp"

namespace dsl::detail {

std::size_t BlockPool::rounded_up(std::size_t bytes) {
  const std::size_t step = std::max<std::size_t>(std::bit_floor(bytes) / 8, 1);
  return (bytes + step - 1) / step * step;
}

BlockPool::BlockPool(std::size_t most_blocks, Index most_bytes, std::function<void(Block)> release)
    : most_blocks_(most_blocks), most_bytes_(most_bytes), release_(std::move(release)) {
  blocks_.reserve(most_blocks);  // so that giving back cannot throw
}

void* BlockPool::take(std::size_t bytes) {
  const auto lock = hold(Lock::pool);
  const auto found = std::find_if(blocks_.rbegin(), blocks_.rend(),
                                  [&](const Block& block) { return block.bytes == bytes; });
  if (found == blocks_.rend()) return nullptr;
  void* const start = found->start;
  blocks_.erase(std::next(found).base());
  held_ -= static_cast<Index>(bytes);
  return start;
}

void BlockPool::give_back(Block block) {
  Block displaced;
  {
    const auto lock = hold(Lock::pool);
    if (blocks_.size() == most_blocks_) {
      displaced = blocks_.front();
      blocks_.erase(blocks_.begin());
    }
    blocks_.push_back(block);
    held_ += static_cast<Index>(block.bytes) - static_cast<Index>(displaced.bytes);
  }
  if (displaced.start != nullptr) release_(displaced);
  shrink_to(most_bytes_);
}

Index BlockPool::held() const {
  const auto lock = hold(Lock::pool);
  return held_;
}

Index BlockPool::release_up_to(Index bytes) {
  auto lock = hold(Lock::pool);
  Index kept = held_;
  for (const Block& block : blocks_) {
    if (std::cmp_greater(block.bytes, bytes)) break;
    bytes -= static_cast<Index>(block.bytes);
    kept -= static_cast<Index>(block.bytes);
  }
  lock.unlock();
  shrink_to(kept);
  return bytes;
}

void BlockPool::shrink_to(Index bytes) {
  for (auto lock = hold(Lock::pool); held_ > bytes; lock.lock()) {
    const Block oldest = blocks_.front();
    blocks_.erase(blocks_.begin());
    held_ -= static_cast<Index>(oldest.bytes);
    lock.unlock();  // releasing may wait for a GPU
    release_(oldest);
  }
}

}  // namespace dsl::detail
