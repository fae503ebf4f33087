// A GPU's memory: pooled allocation, and copies.
#pragma once

#include <memory>
#include <string_view>

#include "runtime/cuda/driver/staging.hpp"
#include "runtime/memory/host_memory.hpp"
#include "runtime/patterns/pattern.hpp"
#include "support/block_pool.hpp"

namespace dsl::detail {

/// Whether `SPARSEFUSE_SYNC` asks that faults be pinned to their step.
bool debugs_gpu_steps();

/// All work is in one sequence, so a block can be reused while work on its last contents is
/// pending.
class DeviceMemory {
 public:
  explicit DeviceMemory(const GpuStream& stream);

  /// Throws `MemoryError` if the GPU is full.
  std::shared_ptr<void> allocate(Index bytes, Contents contents = Contents::any) const;
  /// Counts what the pool holds.
  Index free_bytes() const;
  void release_pool() const;
  void check_address(std::string_view call, const void* data) const;

  void copy_from_host(void* to, const void* from, Index bytes) const {
    staging_.upload(to, from, bytes);
  }
  void copy_to_host(std::span<const Copy> copies) const { staging_.download(copies); }
  /// `source` has the memory that is read.
  void copy_on_device(const Copy& copy, const DeviceMemory& source) const;
  std::shared_ptr<void> upload(const void* data, Index bytes) const;

  /// Zeroes `count` runs of `run_bytes`, which start `pitch` bytes apart.
  void zero(void* data, Index run_bytes, Index count = 1, Index pitch = 0) const;

 private:
  struct Capacity {
    std::size_t free = 0, total = 0;
  };

  Capacity capacity() const;
  void* allocate_block(std::size_t bytes) const;
  void give_back(BlockPool::Block block) const;
  void release(void* block) const;

  const GpuContext& context_;
  const GpuStream& stream_;
  Staging staging_;
  mutable BlockPool pool_;
};

}  // namespace dsl::detail
