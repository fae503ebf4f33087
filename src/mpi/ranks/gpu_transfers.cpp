#include "mpi/ranks/gpu_transfers.hpp"

#include <fmt/format.h>

#include <thread>
#include <utility>

#include "mpi/ranks/failures.hpp"
#include "mpi/ranks/gpu_route.hpp"
#include "mpi/ranks/host_transfers.hpp"
#include "mpi/ranks/inbox.hpp"
#include "mpi/ranks/lifetime.hpp"
#include "runtime/transfers.hpp"

namespace dsl::detail {
namespace {

/// A subclass's destructor must call `settle`.
class GpuTransfer : public Transfer, private Obligation {
 public:
  void start() final {
    require_mpi();
    settle();
    failure_ = nullptr;
    if (is_empty_) return;
    gpus.take_on(*this);
    launch();
  }

  void finish() final {
    settle();
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    if (!is_empty_) deliver();
  }

 protected:
  GpuTransfer(const Communicator& ranks, bool is_empty)
      : gpus(ranks.gpu_route()), is_empty_(is_empty) {}

  void settle() noexcept { gpus.meet_up_to(*this); }

  /// Keeps a failure for `finish`, and does nothing after one. Returns whether all is well.
  template <class Work>
  bool attempt(const Work& work) noexcept {
    try {
      if (!failure_) work();
    } catch (...) {
      failure_ = std::current_exception();
    }
    return !failure_;
  }

  GpuRoute& gpus;

 private:
  virtual void launch() noexcept = 0;
  virtual void deliver() = 0;

  bool is_empty_;
  std::exception_ptr failure_;
};

/// A transfer on the host, between a download and an upload.
class PinnedTransfer final : public GpuTransfer {
 public:
  PinnedTransfer(const Communicator& ranks, std::unique_ptr<PinnedMirror> mirror,
                 std::unique_ptr<Transfer> on_host)
      : GpuTransfer(ranks, mirror->bytes() == 0),
        mirror_(std::move(mirror)),
        on_host_(std::move(on_host)) {}
  ~PinnedTransfer() override { settle(); }

  Index workspace_bytes() const override { return mirror_->bytes() + on_host_->workspace_bytes(); }
  std::string_view route() const override { return "MPI, through pinned memory"; }

 private:
  void launch() noexcept override {
    attempt([&] { mirror_->start_download(); });
  }

  void meet() noexcept override {
    attempt([&] { mirror_->finish_download(); });
    on_host_->start();
    on_host_->finish();
  }

  void deliver() override { mirror_->upload(); }

  std::unique_ptr<PinnedMirror> mirror_;
  std::unique_ptr<Transfer> on_host_;
};

std::vector<NcclLink::Range> nccl_ranges(std::span<const Message> messages) {
  std::vector<NcclLink::Range> ranges;
  ranges.reserve(messages.size());
  for (const auto& [rank, data, bytes] : messages) ranges.push_back({rank, data, bytes});
  return ranges;
}

/// The host watches it to its end, so no later wait for the GPU can depend on another rank.
class NcclExchange final : public GpuTransfer {
 public:
  NcclExchange(const Communicator& ranks, const Queue& queue, Messages messages)
      : GpuTransfer(ranks, messages.sent.empty() && messages.received.empty()),
        inbox_(queue, messages),
        link_(gpus.nccl()),
        messages_(link_->prepare(nccl_ranges(messages.sent), nccl_ranges(messages.received))) {}
  ~NcclExchange() override { settle(); }

  Index workspace_bytes() const override { return inbox_.bytes(); }
  std::string_view route() const override { return "NCCL"; }

 private:
  void launch() noexcept override {
    attempt_or_alarm([&] {
      heed_alarm();
      messages_->start();
    });
  }

  void meet() noexcept override {
    attempt_or_alarm([&] {
      for (heed_alarm(); !messages_->are_done(); heed_alarm()) std::this_thread::yield();
      const TransferPurpose purpose("messages between ranks");
      note_wait();
    });
  }

  void deliver() override { inbox_.deliver(); }

  template <class Work>
  void attempt_or_alarm(const Work& work) noexcept {
    if (attempt(work)) return;
    gpus.alarm.raise();
    link_->leave();
  }

  void heed_alarm() {
    const std::optional<int> raiser = gpus.alarm.raiser();
    if (!raiser && gpus.nccl()) return;
    throw SecondaryFailure(
        fmt::format("NCCL was shut down when an exchange failed{}; a plan that is compiled now "
                    "goes through pinned memory",
                    raiser ? fmt::format(" on rank {}", *raiser) : ""));
  }

  Inbox inbox_;
  std::shared_ptr<NcclLink> link_;
  std::unique_ptr<NcclMessages> messages_;
};

}  // namespace

std::unique_ptr<Transfer> new_gpu_exchange(const Communicator& ranks, const Queue& queue,
                                           Messages messages) {
  if (ranks.gpu_route().nccl())
    return std::make_unique<NcclExchange>(ranks, queue, std::move(messages));

  std::vector<PinnedMirror::Range> ranges;
  ranges.reserve(messages.sent.size() + messages.received.size());
  for (const Message& message : messages.sent)
    ranges.push_back({message.data, message.bytes, /*is_downloaded=*/true, /*is_uploaded=*/false});
  for (const Message& message : messages.received)
    ranges.push_back({message.data, message.bytes, /*is_downloaded=*/false, /*is_uploaded=*/true});
  auto mirror = new_pinned_mirror(queue, ranges);

  std::size_t range = 0;
  for (Message& message : messages.sent) message.data = mirror->twin_of(range++);
  for (Message& message : messages.received) message.data = mirror->twin_of(range++);
  messages.is_read_meanwhile = false;  // the upload comes after that work
  return std::make_unique<PinnedTransfer>(ranks, std::move(mirror),
                                          new_host_exchange(ranks, std::move(messages)));
}

std::unique_ptr<Transfer> new_gpu_all_reduce(const Communicator& ranks, const Queue& queue,
                                             std::vector<PartialResult> partials) {
  if (ranks.size() == 1) partials.clear();
  std::vector<PinnedMirror::Range> ranges;
  ranges.reserve(partials.size());
  for (const PartialResult& partial : partials) {
    ranges.push_back({partial.data, all_reduce_bytes({&partial, 1}), /*is_downloaded=*/true,
                      /*is_uploaded=*/true});
  }
  auto mirror = new_pinned_mirror(queue, ranges);

  std::size_t range = 0;
  for (PartialResult& partial : partials) partial.data = mirror->twin_of(range++);
  return std::make_unique<PinnedTransfer>(ranks, std::move(mirror),
                                          new_host_all_reduce(ranks, std::move(partials)));
}

}  // namespace dsl::detail
