// A GPU's work on patterns.
#pragma once

#include "runtime/cuda/gpu_queue.hpp"
#include "runtime/patterns/device_patterns.hpp"

namespace dsl::detail {

class GpuPatterns final : public DevicePatterns {
 public:
  explicit GpuPatterns(const GpuQueue& queue) : queue_(queue) {}

  // arrays.cpp
  Index room_for_memos() const override;
  IndexArray counting(Index size, bool wide) const override;
  IndexArray converted(const IndexArray& indices, Index size, bool wide) const override;

  // checks.cpp
  LineLengths column_lengths(const Pattern& pattern) const override;
  bool same_positions(const Pattern& a, const Pattern& b) const override;

 private:
  const GpuQueue& queue_;
  mutable std::atomic<Index> room_for_memos_ = none;
};

}  // namespace dsl::detail
