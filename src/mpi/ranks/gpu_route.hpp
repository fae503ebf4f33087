// How the GPUs of a communicator's ranks reach each other.
#pragma once

#include <boost/intrusive/list.hpp>
#include <memory>

#include "mpi/ranks/alarm.hpp"
#include "mpi/ranks/communicator.hpp"
#include "runtime/cuda/links/gpu_links.hpp"

namespace dsl::detail {

/// The part of a started transfer for which the host must wait, and other ranks may be waiting.
class Obligation : public boost::intrusive::list_base_hook<> {
 public:
  virtual void meet() noexcept = 0;

 protected:
  ~Obligation() = default;
};

class GpuRoute {
 public:
  /// Collective. It takes NCCL only if that works for every rank.
  static std::unique_ptr<GpuRoute> agree_on(const Communicator& ranks, Device card);

  GpuRoute(MPI_Comm ranks, Device own_card) : card(own_card), alarm(ranks) {}
  GpuRoute(const GpuRoute&) = delete;
  GpuRoute& operator=(const GpuRoute&) = delete;
  ~GpuRoute();

  /// Null if exchanges go through pinned memory.
  const std::shared_ptr<NcclLink>& nccl() const { return nccl_; }
  /// All ranks must do so before they make another transfer.
  void give_up_nccl() noexcept;

  // All ranks meet them in the order of their starts, whatever each does next.
  void take_on(Obligation& obligation) { obligations_.push_back(obligation); }
  void meet_up_to(const Obligation& last) noexcept;
  void meet_all() noexcept;

  const Device card;
  Alarm alarm;

 private:
  void meet_next() noexcept;

  std::shared_ptr<NcclLink> nccl_;
  boost::intrusive::list<Obligation> obligations_;
};

}  // namespace dsl::detail
