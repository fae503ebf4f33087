#include "mpi/ranks/host_transfers.hpp"
#include "mpi/ranks/inbox.hpp"
#include "mpi/ranks/requests.hpp"

namespace dsl::detail {
namespace {

class HostExchange final : public Transfer {
 public:
  HostExchange(const Communicator& ranks, Messages messages)
      : inbox_(queue_for(cpu()), messages),
        requests_(ranks.handle(), exchange_tag, std::move(messages.sent),
                  std::move(messages.received)) {}

  void start() override { requests_.start(); }
  bool advance() noexcept override { return requests_.advance(); }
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
