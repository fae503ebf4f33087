// Moving a plan's data between ranks. Making a transfer is local, and follows
// `Communicator::connect`.
#pragma once

#include "mpi/ranks/communicator.hpp"
#include "runtime/backend.hpp"

namespace dsl::detail {

/// All ranks start their transfers in one order. Neither call allocates, and each does its part in
/// MPI even if it then throws, so that no other rank hangs. One that was started and not finished
/// waits for its messages when it is destroyed, so its memory and its communicator must outlive it.
class Transfer {
 public:
  virtual ~Transfer() = default;

  /// Follows the work that the queue has been given. Until `finish`, what it sends must stay as it
  /// is.
  virtual void start() = 0;
  /// Most MPIs move a long message only while they are called. Returns whether it is unfinished.
  virtual bool advance() noexcept { return false; }
  /// Later work of the queue sees what has arrived.
  virtual void finish() = 0;

  /// What it has set aside for itself.
  virtual Index workspace_bytes() const = 0;
  /// "MPI", "MPI, through pinned memory" or "NCCL".
  virtual std::string_view route() const = 0;
};

/// Bytes in the memory of the queue's device, to or from another rank. None is empty.
struct Message {
  int rank;
  std::byte* data;
  Index bytes;
};

struct Messages {
  std::vector<Message> sent, received;
  /// Work between `start` and `finish` reads the places of those that are received, and makes no
  /// use of what it finds there.
  bool is_read_meanwhile = false;
};

std::unique_ptr<Transfer> new_exchange(const Communicator& ranks, const Queue& queue,
                                       Messages messages);

/// Maxima and minima propagate NaN. A `norm` is the root of the sum of squares, at any scale.
enum class Combination : std::uint8_t { sum, max, min, norm };

/// This rank's term of a result, which takes its place. It may be empty.
struct PartialResult {
  std::byte* data;
  Index count;
  DType dtype;  ///< `float` or `double`
  Combination combination;
};

/// One all-reduce for them all. Every rank gets the same bits, and so does every run.
std::unique_ptr<Transfer> new_all_reduce(const Communicator& ranks, const Queue& queue,
                                         std::vector<PartialResult> partials);

/// What such an all-reduce carries.
Index all_reduce_bytes(std::span<const PartialResult> partials);

}  // namespace dsl::detail
