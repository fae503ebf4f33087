// Plain arrays of indices on a GPU.
#include "runtime/cuda/patterns/array_kernels.hpp"
#include "runtime/cuda/patterns/gpu_patterns.hpp"

namespace dsl::detail {

Index GpuPatterns::room_for_memos() const {
  constexpr Index share_divisor = 8;
  if (room_for_memos_ == none) room_for_memos_ = queue_.free_memory() / share_divisor;
  return room_for_memos_;
}

IndexArray GpuPatterns::counting(Index size, bool wide) const {
  return gathered(IndexWork(queue_), {}, {}, size, wide);
}

IndexArray GpuPatterns::converted(const IndexArray& indices, Index size, bool wide) const {
  const IndexWork work(queue_);
  return gathered(work, work(indices), {}, size, wide);
}

}  // namespace dsl::detail
