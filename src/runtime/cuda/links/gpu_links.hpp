// The ways by which a GPU's memory reaches other processes. This header needs no toolkit.
// The queues are those of GPUs, and a failure is a `DeviceError`.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/backend.hpp"

namespace dsl::detail {

/// No other card in the world has it, whatever number each process knows this one by.
std::array<Index, 2> card_identity(const Queue& queue);

/// Twins in pinned memory of ranges on a GPU.
class PinnedMirror {
 public:
  struct Range {
    std::byte* data;
    Index bytes;
    bool is_downloaded, is_uploaded;
  };

  virtual ~PinnedMirror() = default;

  virtual std::byte* twin_of(std::size_t range) const = 0;
  virtual Index bytes() const = 0;

  /// Follows the queue's work, and does not wait.
  virtual void start_download() = 0;
  /// Waits for that, and not for later work. The twins are then the host's, until `upload`.
  virtual void finish_download() = 0;
  /// It does not wait.
  virtual void upload() = 0;
};

std::unique_ptr<PinnedMirror> new_pinned_mirror(const Queue& queue,
                                                std::span<const PinnedMirror::Range> ranges);

/// Sends and receives that NCCL runs beside the queue's work. They need their link.
class NcclMessages {
 public:
  virtual ~NcclMessages() = default;

  /// Follows the queue's work. Later work may touch their memory only once they are done.
  virtual void start() = 0;
  virtual bool are_done() = 0;
};

/// One process's end of a communicator of NCCL's.
class NcclLink {
 public:
  using Address = std::array<std::byte, 128>;

  struct Range {
    int rank;
    std::byte* data;
    Index bytes;
  };

  virtual ~NcclLink() = default;

  /// One process makes it, and all join at it.
  virtual Address new_address() const = 0;
  /// Returns when all have joined, and so perhaps never.
  virtual void join(const Address& address, int rank, int ranks) = 0;
  /// Stops the messages that are on their way, and waits for no other process.
  virtual void leave() noexcept = 0;

  virtual std::unique_ptr<NcclMessages> prepare(std::vector<Range> sent,
                                                std::vector<Range> received) const = 0;
};

/// Throws if NCCL is not installed.
std::shared_ptr<NcclLink> new_nccl_link(const Queue& queue);

}  // namespace dsl::detail
