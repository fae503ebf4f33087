#include "mpi/plans/scratch_memory.hpp"

#include <algorithm>

namespace dsl::detail {

bool ScratchMemory::Block::is_free(int first_stage, int last_stage) const {
  return std::ranges::all_of(kept, [&](const std::pair<int, int>& stages) {
    return stages.second < first_stage || stages.first > last_stage;
  });
}

template <class IsUsable>
std::size_t ScratchMemory::block_for(Index bytes, const IsUsable& is_usable) {
  std::size_t best = blocks_.size();
  for (std::size_t index = 0; index < blocks_.size(); ++index) {
    const Index size = blocks_[index].bytes;
    if (size >= bytes && (best == blocks_.size() || size < blocks_[best].bytes) && is_usable(index))
      best = index;
  }
  if (best == blocks_.size()) blocks_.push_back({source_.lend(bytes), bytes});
  return best;
}

std::shared_ptr<void> ScratchMemory::keep(Index bytes, int first_stage, int last_stage) {
  Block& block = blocks_[block_for(
      bytes, [&](std::size_t index) { return blocks_[index].is_free(first_stage, last_stage); })];
  block.kept.emplace_back(first_stage, last_stage);
  return block.memory;
}

std::shared_ptr<void> ScratchMemory::Loan::lend(Index bytes) {
  const std::size_t index = memory_.block_for(bytes, [&](std::size_t other) {
    return !taken_.contains(other) && memory_.blocks_[other].is_free(stage_, stage_);
  });
  taken_.insert(index);
  return memory_.blocks_[index].memory;
}

}  // namespace dsl::detail
