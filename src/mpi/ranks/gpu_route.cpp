#include "mpi/ranks/gpu_route.hpp"

#include <fmt/format.h>

#include <chrono>
#include <future>
#include <set>
#include <thread>

#include "dsl/errors.hpp"
#include "mpi/ranks/lifetime.hpp"
#include "support/environment.hpp"
#include "support/log.hpp"

namespace dsl::detail {
namespace {

void log_lack_of_nccl(std::string_view cause) {
  log_line(fmt::format("ranks exchange through pinned memory, and not NCCL: {}", cause));
}

/// NCCL refuses that.
bool ranks_share_a_card(const Communicator& ranks, const Queue& queue) {
  const std::vector<Index> halves = ranks.all_gather(card_identity(queue));
  std::set<std::pair<Index, Index>> cards;
  for (std::size_t at = 0; at < halves.size(); at += 2) cards.emplace(halves[at], halves[at + 1]);
  return std::ssize(cards) < ranks.size();
}

/// Null if NCCL is not to be had here. Rank 0 fills in the address.
std::shared_ptr<NcclLink> open_nccl(const Communicator& ranks, const Queue& queue,
                                    NcclLink::Address& address) {
  try {
    if (is_switched_on("SPARSEFUSE_NO_NCCL")) throw DeviceError("SPARSEFUSE_NO_NCCL is set");
    std::shared_ptr<NcclLink> link = new_nccl_link(queue);
    if (ranks.rank() == 0) address = link->new_address();
    return link;
  } catch (const DeviceError& error) {
    log_lack_of_nccl(error.what());
    return nullptr;
  }
}

/// If another rank fails to join, this one's call never returns. So it is made on a thread that can
/// be left behind.
bool join_nccl(const Communicator& ranks, const std::shared_ptr<NcclLink>& link,
               const NcclLink::Address& address, Alarm& alarm) {
  try {
    std::packaged_task<void()> join([link, address, rank = ranks.rank(), size = ranks.size()] {
      link->join(address, rank, size);
    });
    std::future<void> joined = join.get_future();
    std::thread(std::move(join)).detach();
    while (joined.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready) {
      if (alarm.raiser()) return false;
    }
    joined.get();
    return true;
  } catch (const std::exception& error) {
    alarm.raise();
    log_lack_of_nccl(error.what());
    return false;
  }
}

}  // namespace

std::unique_ptr<GpuRoute> GpuRoute::agree_on(const Communicator& ranks, Device card) {
  auto route = std::make_unique<GpuRoute>(ranks.handle(), card);
  const Queue& queue = queue_for(card);
  if (ranks.size() == 1) return route;
  if (ranks_share_a_card(ranks, queue)) {
    log_lack_of_nccl("two of them share a card");
    return route;
  }

  NcclLink::Address address = {};
  route->nccl_ = open_nccl(ranks, queue, address);
  bool is_lacking = ranks.agree({.raises_hand = route->nccl_ == nullptr});
  if (!is_lacking) {
    MPI_Bcast(address.data(), address.size(), MPI_BYTE, 0, ranks.handle());
    is_lacking =
        ranks.agree({.raises_hand = !join_nccl(ranks, route->nccl_, address, route->alarm)});
  }
  if (is_lacking) route->give_up_nccl();
  return route;
}

// After MPI's end the process may be exiting, and NCCL may be gone.
GpuRoute::~GpuRoute() {
  if (!mpi_has_ended()) give_up_nccl();
}

void GpuRoute::give_up_nccl() noexcept {
  if (nccl_) std::exchange(nccl_, nullptr)->leave();
}

void GpuRoute::meet_up_to(const Obligation& last) noexcept {
  while (last.is_linked()) meet_next();
}

void GpuRoute::meet_all() noexcept {
  while (!obligations_.empty()) meet_next();
}

void GpuRoute::meet_next() noexcept {
  Obligation& next = obligations_.front();
  obligations_.pop_front();
  if (!mpi_has_ended()) next.meet();
}

}  // namespace dsl::detail
