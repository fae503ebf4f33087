#include <cstring>

#include "mpi/ranks/host_transfers.hpp"
#include "mpi/ranks/requests.hpp"

namespace dsl::detail {
namespace {

/// Where messages arrive while their own places are being read.
class Inbox {
 public:
  /// Redirects them.
  std::vector<Message> intercept(std::vector<Message> received) {
    for (const Message& message : received) bytes_ += message.bytes;
    if (bytes_ > 0) memory_ = allocate_host(bytes_);
    auto* next = static_cast<std::byte*>(memory_.get());
    for (Message& message : received) {
      deliveries_.push_back({message.data, next, message.bytes});
      message.data = next;
      next += message.bytes;
    }
    return received;
  }

  void deliver() const {
    for (const auto& [to, from, bytes] : deliveries_) std::memcpy(to, from, bytes);
  }

  Index bytes() const { return bytes_; }

 private:
  Index bytes_ = 0;
  std::shared_ptr<void> memory_;
  std::vector<Copy> deliveries_;
};

class HostExchange final : public Transfer {
 public:
  HostExchange(const Communicator& ranks, Messages messages)
      : requests_(
            ranks.handle(), Requests::Tag::exchange, std::move(messages.sent),
            messages.is_read_meanwhile ? inbox_.intercept(messages.received) : messages.received) {}

  void start() override { requests_.start(); }
  void finish() override {
    requests_.wait();
    inbox_.deliver();
  }

  Index workspace_bytes() const override { return inbox_.bytes(); }
  std::string_view route() const override { return "MPI"; }

 private:
  Inbox inbox_;
  Requests requests_;
};

}  // namespace

std::unique_ptr<Transfer> new_host_exchange(const Communicator& ranks, Messages messages) {
  return std::make_unique<HostExchange>(ranks, std::move(messages));
}

}  // namespace dsl::detail
