// Copies between the host and a GPU, through pinned memory that the driver can use while the host
// goes on.
#pragma once

#include <deque>
#include <span>

#include "runtime/backend.hpp"
#include "runtime/cuda/driver/stream.hpp"

namespace dsl::detail {

/// It is freed once the work started by then is done.
std::shared_ptr<std::byte> pinned_memory(const GpuContext& context, Index bytes);

class Staging {
 public:
  explicit Staging(const GpuStream& stream) : stream_(stream) {}

  /// `from` is free when it returns. It waits only if all its buffers are still on their way.
  void upload(void* to, const void* from, Index bytes) const;
  /// One wait serves as many as fit in a buffer.
  void download(std::span<const Copy> copies) const;
  void release_buffers() const;

 private:
  struct Buffer {
    std::shared_ptr<std::byte> memory;
    GpuEvent done;  ///< follows the latest copy from it or into it
    Index used = 0;
  };
  class Loan;
  class Landing;

  Buffer buffer_with_room(Index bytes) const;
  Buffer new_buffer() const;
  bool is_done(const Buffer& buffer) const;
  void wait_for(const Buffer& buffer) const;

  const GpuStream& stream_;
  mutable std::deque<Buffer> idle_;  ///< that no thread holds; the last was used last
};

}  // namespace dsl::detail
