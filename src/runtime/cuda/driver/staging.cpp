#include "runtime/cuda/driver/staging.hpp"

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <cstring>
#include <exception>
#include <optional>
#include <utility>

#include "runtime/transfers.hpp"
#include "support/locks.hpp"

namespace dsl::detail {
namespace {

/// A copy of this size runs at the bus's speed, while the host fills the next buffer.
constexpr Index staging_buffer_bytes = Index{2} << 20;
constexpr std::size_t most_staging_buffers = 16;
constexpr Index staging_alignment = 16;

Index staged_size(Index bytes) {
  return (bytes + staging_alignment - 1) / staging_alignment * staging_alignment;
}

template <class Visit>
void for_staged_parts(const Copy& whole, const Visit& visit) {
  for (Index done = 0; done < whole.bytes; done += staging_buffer_bytes) {
    visit(Copy{static_cast<std::byte*>(whole.to) + done,
               static_cast<const std::byte*>(whole.from) + done,
               std::min(staging_buffer_bytes, whole.bytes - done)});
  }
}

}  // namespace

std::shared_ptr<std::byte> pinned_memory(const GpuContext& context, Index bytes) {
  std::shared_ptr<std::byte> owner;
  context.within([&] {
    void* memory = nullptr;
    context.driver.cuMemHostAlloc(&memory, bytes, 0);
    owner = {
        static_cast<std::byte*>(memory), [&context](void* dying) {
          context.release_after_work([&context, dying] { context.driver.cuMemFreeHost(dying); });
        }};
  });
  return owner;
}

/// A buffer that one thread has to itself, so that its wait holds up no other.
class Staging::Loan {
 public:
  Loan(const Staging& lender, Buffer lent) : buffer(std::move(lent)), lender_(lender) {}
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  /// After a failure its event may not follow its copies, so it is not used again.
  ~Loan() {
    if (std::uncaught_exceptions() > exceptions_) return;
    const auto lock = hold(Lock::staging);
    lender_.idle_.push_back(std::move(buffer));
  }

  Buffer buffer;

 private:
  const Staging& lender_;
  int exceptions_ = std::uncaught_exceptions();
};

/// Downloads that share a buffer. They come after the uploads from it, so all of it is theirs.
class Staging::Landing {
 public:
  explicit Landing(const Staging& staging)
      : staging_(staging), loan_(staging, staging.buffer_with_room(0)) {}

  bool has_room_for(const Copy& part) const { return used_ + part.bytes <= staging_buffer_bytes; }

  void start(const Copy& part) {
    const cuda_api::Driver& driver = staging_.stream_.context.driver;
    std::byte* const place = loan_.buffer.memory.get() + used_;
    staging_.stream_.submit([&](CUstream stream) {
      driver.cuMemcpyDtoHAsync(place, device_address(part.from), part.bytes, stream);
      driver.cuEventRecord(loan_.buffer.done.get(), stream);
    });
    deliveries_.push_back({part.to, place, part.bytes});
    used_ += staged_size(part.bytes);
  }

  void deliver() {
    staging_.wait_for(loan_.buffer);
    for (const auto& [to, from, bytes] : deliveries_) std::memcpy(to, from, bytes);
    deliveries_.clear();
    used_ = loan_.buffer.used = 0;
  }

 private:
  const Staging& staging_;
  Loan loan_;
  Index used_ = 0;
  boost::container::small_vector<Copy, 4> deliveries_;
};

void Staging::upload(void* to, const void* from, Index bytes) const {
  const cuda_api::Driver& driver = stream_.context.driver;
  stream_.refuse_capture();
  note_upload(bytes);
  for_staged_parts({to, from, bytes}, [&](const Copy& part) {
    Loan loan(*this, buffer_with_room(part.bytes));
    std::byte* const place = loan.buffer.memory.get() + loan.buffer.used;
    std::memcpy(place, part.from, part.bytes);
    loan.buffer.used += staged_size(part.bytes);
    stream_.submit([&](CUstream stream) {
      driver.cuMemcpyHtoDAsync(device_address(part.to), place, part.bytes, stream);
      driver.cuEventRecord(loan.buffer.done.get(), stream);
    });
  });
}

/// One buffer fills while the host empties the other.
void Staging::download(std::span<const Copy> copies) const {
  stream_.refuse_capture();
  std::optional<Landing> first, second;
  std::optional<Landing>*filling = &first, *full = &second;
  for (const Copy& whole : copies) {
    note_download(whole.bytes);
    for_staged_parts(whole, [&](const Copy& part) {
      if (*filling && !(*filling)->has_room_for(part)) {
        std::swap(filling, full);
        if (*filling) (*filling)->deliver();
      }
      if (!*filling) filling->emplace(*this);
      (*filling)->start(part);
    });
  }
  if (*full) (*full)->deliver();
  if (*filling) (*filling)->deliver();
}

void Staging::release_buffers() const {
  auto lock = hold(Lock::staging);
  const std::deque<Buffer> released = std::exchange(idle_, {});
  lock.unlock();
}

Staging::Buffer Staging::buffer_with_room(Index bytes) const {
  auto lock = hold(Lock::staging);
  if (!idle_.empty() && idle_.back().used + bytes <= staging_buffer_bytes) {
    Buffer latest = std::move(idle_.back());
    idle_.pop_back();
    return latest;
  }
  const bool is_free = !idle_.empty() && is_done(idle_.front());
  if (!is_free && idle_.size() < most_staging_buffers) {
    lock.unlock();
    return new_buffer();
  }
  Buffer oldest = std::move(idle_.front());
  idle_.pop_front();
  lock.unlock();
  if (!is_free) wait_for(oldest);
  oldest.used = 0;
  return oldest;
}

Staging::Buffer Staging::new_buffer() const {
  return {pinned_memory(stream_.context, staging_buffer_bytes), GpuEvent(stream_.context)};
}

bool Staging::is_done(const Buffer& buffer) const {
  CUresult status = CUDA_SUCCESS;
  stream_.context.within([&] {
    status = stream_.context.driver.cuEventQuery.unchecked(buffer.done.get());
    if (status != CUDA_ERROR_NOT_READY) cuda_api::check(status, "cuEventQuery");
  });
  return status == CUDA_SUCCESS;
}

void Staging::wait_for(const Buffer& buffer) const {
  stream_.context.within([&] { stream_.context.driver.cuEventSynchronize(buffer.done.get()); });
  note_wait();
}

}  // namespace dsl::detail
