// A compiled source, loaded on one GPU, and the one place that launches kernels.
#pragma once

#include <string>

#include "runtime/backend.hpp"
#include "runtime/cuda/driver/stream.hpp"

namespace dsl::detail {

/// A kernel that takes one structure by value, in blocks of `threads_per_block`.
class GpuEntry {
 public:
  GpuEntry() = default;
  GpuEntry(const GpuStream& stream, CUfunction function) : stream_(&stream), function_(function) {}

  /// With no blocks there is nothing to do, and the driver would call it an error.
  void launch(Index blocks, void* arguments) const;
  CUfunction function() const { return function_; }

 private:
  const GpuStream* stream_ = nullptr;
  CUfunction function_ = nullptr;
};

class GpuKernel final : public Kernel {
 public:
  GpuKernel(const GpuContext& context, const std::string& image);

  GpuEntry entry(const char* name, const GpuStream& stream) const;

 private:
  const GpuContext& context_;
  std::shared_ptr<CUmod_st> module_;
};

}  // namespace dsl::detail
