// The ranks of a user's communicator, and how they keep in step when one of them fails.
//
// A rank that fails goes straight to an *agreement*. The others meet it at their next one,
// whichever that is, and all throw. So every other collective call must follow an agreement, with
// nothing between the two that can throw.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <exception>
#include <span>
#include <string_view>
#include <vector>

#include "api/ranks.hpp"

namespace dsl::detail {

class GpuRoute;

/// What a rank brings to an agreement.
struct Ballot {
  /// Of what the ranks are about to do. If two differ, all throw `ShapeError`, saying `mismatch`.
  std::uint64_t fingerprint = 0;
  std::string_view mismatch = "the ranks are not making the same calls";
  bool raises_hand = false;
};

class Communicator final : public Ranks {
 public:
  /// Collective. There is one for each of the user's, and its messages never meet the user's own.
  /// It may outlive both that and MPI itself.
  static std::shared_ptr<const Communicator> of(MPI_Comm users);

  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator() override;

  int rank() const { return rank_; }
  int size() const { return size_; }
  /// An error in a call on it ends the program, as the ranks could not agree on it.
  MPI_Comm handle() const { return handle_; }

  /// One all-reduce, unless a rank has failed. Returns whether any rank raised its hand.
  bool agree(const Ballot& ballot = {}) const;

  /// Has every rank throw what this one caught, and does so here. A failure that came from an
  /// agreement is only thrown again.
  [[noreturn]] void fail(const std::exception_ptr& failure) const override;

  /// Runs `work`, which may hold agreements, and ends with one.
  template <class Work>
  void together(const Work& work, const Ballot& ballot = {}) const {
    try {
      work();
    } catch (...) {
      fail(std::current_exception());
    }
    agree(ballot);
  }

  // Each of these begins with an agreement, and so may be called within `together`.

  /// The numbers of each rank in turn. All give equally many.
  std::vector<Index> all_gather(std::span<const Index> mine) const;

  struct Lists {
    std::vector<Index> counts;  ///< for each rank
    std::vector<Index> items;   ///< those of each rank in turn
  };
  /// Sends each rank its list, and returns those that were sent here.
  Lists all_to_all(const Lists& sent) const;

  /// On the host. Rank r has filled in `whole` from byte `cuts[r]` to `cuts[r + 1]`, and each gets
  /// the rest.
  void all_gather_in_place(std::byte* whole, std::span<const Index> cuts) const;

  /// Makes ready for transfers in a device's memory. All ranks give a GPU, or none does, and each
  /// always gives the same one.
  void connect(Device device) const;
  /// After `connect` with a GPU.
  GpuRoute& gpu_route() const { return *gpu_route_; }

  // These two are in mpi/plans.
  std::unique_ptr<DistributedPlan> bind(std::span<const Output> outputs, const Options& options,
                                        Use use) const override;
  Report explain(std::span<const Output> outputs, const Options& options, Use use) const override;

 private:
  explicit Communicator(MPI_Comm duplicate);

  bool vote(const Ballot& ballot, const std::exception_ptr& failure) const;
  [[noreturn]] void throw_agreed(const std::exception_ptr& failure) const;

  MPI_Comm handle_;
  int rank_ = 0, size_ = 0;
  mutable std::exception_ptr agreed_failure_;
  mutable std::unique_ptr<GpuRoute> gpu_route_;
};

}  // namespace dsl::detail
