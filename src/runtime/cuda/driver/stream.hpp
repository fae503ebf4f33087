// A stream of the library's own. It is ordered with the legacy default stream, and with no other.
#pragma once

#include "runtime/cuda/driver/context.hpp"

namespace dsl::detail {

class GpuStream {
 public:
  explicit GpuStream(const GpuContext& opened);
  GpuStream(const GpuStream&) = delete;
  GpuStream& operator=(const GpuStream&) = delete;
  ~GpuStream() { destroy(); }

  CUstream get() const { return stream_; }
  void wait() const;

  const GpuContext& context;

 private:
  void destroy() noexcept;

  CUstream stream_ = nullptr;
};

}  // namespace dsl::detail
