// Where messages arrive while their own places are being read.
#pragma once

#include "mpi/ranks/transfers.hpp"

namespace dsl::detail {

class Inbox {
 public:
  /// Redirects those that are received, if they need it.
  Inbox(const Queue& queue, Messages& messages) : queue_(queue) {
    if (!messages.is_read_meanwhile || messages.received.empty()) return;
    for (const Message& message : messages.received) bytes_ += message.bytes;
    memory_ = queue.allocate(bytes_, Contents::any);
    auto* next = static_cast<std::byte*>(memory_.get());
    for (Message& message : messages.received) {
      add_delivery({message.data, next, message.bytes});
      message.data = next;
      next += message.bytes;
    }
  }

  void deliver() const {
    for (const auto& [to, from, bytes] : deliveries_) queue_.copy_on_device(to, from, bytes);
  }

  Index bytes() const { return bytes_; }

 private:
  void add_delivery(const Copy& copy) {
    Copy* const last = deliveries_.empty() ? nullptr : &deliveries_.back();
    if (last != nullptr && static_cast<std::byte*>(last->to) + last->bytes == copy.to)
      last->bytes += copy.bytes;
    else
      deliveries_.push_back(copy);
  }

  const Queue& queue_;
  Index bytes_ = 0;
  std::shared_ptr<void> memory_;
  std::vector<Copy> deliveries_;
};

}  // namespace dsl::detail
