// What all work on a GPU's index arrays needs: room within a limit, and the kernels' view of them.
#pragma once

#include "codegen/prelude/patterns/index_abi.hpp"
#include "runtime/cuda/gpu_queue.hpp"

namespace dsl::detail {

class IndexWork {
 public:
  explicit IndexWork(const GpuQueue& on, const MemoryLimit& within = MemoryLimit())
      : queue(on), limit(within.on(on)) {}

  Device device() const { return queue.device(); }

  /// Throws `MemoryError`.
  IndexArray allocate(Index size, bool wide, Contents contents = Contents::any) const;
  /// The same, for numbers that go up to `largest`.
  IndexArray allocate_up_to(Index size, Index largest, Contents contents = Contents::any) const {
    return allocate(size, needs_wide_indices(0, largest), contents);
  }

  /// An `IndexArray()` becomes one that is left out.
  prelude::GpuIndices operator()(const IndexArray& indices) const;
  prelude::GpuCsr operator()(const Pattern& pattern) const;
  prelude::GpuIndices offsets(const Pattern& pattern) const;
  prelude::GpuIndices columns(const Pattern& pattern) const;
  prelude::GpuBand band(const Band& rule) const;

  const GpuQueue& queue;
  const MemoryLimit limit;
};

/// A few counts and flags that start as 0, for kernels to fill in and the host to read in one wait.
/// `Words` is a structure of them.
template <class Words>
class Readback {
 public:
  explicit Readback(const GpuQueue& queue)
      : queue_(queue), memory_(queue.allocate(sizeof(Words), Contents::zeros)) {}

  Words* on_gpu() const { return static_cast<Words*>(memory_.get()); }
  /// Only to take the addresses of members.
  Words* operator->() const { return on_gpu(); }

  Words read() const {
    Words words = {};
    queue_.copy_to_host(&words, memory_.get(), sizeof(Words));
    return words;
  }

 private:
  const GpuQueue& queue_;
  std::shared_ptr<void> memory_;
};

}  // namespace dsl::detail
