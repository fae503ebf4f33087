#include "mpi/ranks/communicator.hpp"

#include <fmt/format.h>

#include <array>

#include "dsl/errors.hpp"
#include "mpi/ranks/cores.hpp"
#include "mpi/ranks/failures.hpp"
#include "mpi/ranks/gpu_route.hpp"
#include "mpi/ranks/lifetime.hpp"

namespace dsl::detail {
namespace {

/// What the user's communicator holds until it is freed. If it held ours weakly, one rank might
/// make a new one while another still had the old.
using Attached = std::shared_ptr<const Communicator>;

int detach(MPI_Comm /*users*/, int /*key*/, void* attached, void* /*state*/) {
  delete static_cast<Attached*>(attached);
  return MPI_SUCCESS;
}

int attachment_key() {
  static const int key = [] {
    int made = MPI_KEYVAL_INVALID;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, detach, &made, nullptr);
    return made;
  }();
  return key;
}

void check_users(MPI_Comm users) {
  require_mpi();
  if (users == MPI_COMM_NULL) throw Error("the communicator is MPI_COMM_NULL, which has no ranks");
  int joins_two_groups = 0;
  MPI_Comm_test_inter(users, &joins_two_groups);
  if (joins_two_groups != 0) {
    throw Error(
        "rows cannot be distributed over an intercommunicator; MPI_Intercomm_merge makes "
        "an ordinary one of it");
  }
}

}  // namespace

std::shared_ptr<const Communicator> Communicator::of(MPI_Comm users) {
  check_users(users);
  void* attached = nullptr;
  int is_attached = 0;
  MPI_Comm_get_attr(users, attachment_key(), static_cast<void*>(&attached), &is_attached);
  if (is_attached != 0) return *static_cast<Attached*>(attached);

  MPI_Comm duplicate = MPI_COMM_NULL;
  if (MPI_Comm_dup(users, &duplicate) != MPI_SUCCESS)
    throw Error("MPI cannot duplicate the communicator");
  Attached made(new Communicator(duplicate));
  share_cores(*made);
  MPI_Comm_set_attr(users, attachment_key(), new Attached(made));
  return made;
}

Communicator::Communicator(MPI_Comm duplicate) : handle_(duplicate) {
  MPI_Comm_set_errhandler(handle_, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(handle_, &rank_);
  MPI_Comm_size(handle_, &size_);
}

// Freeing only marks a communicator, and waits for no other rank. One on which alarms may still
// arrive is kept, as its successor would get them.
Communicator::~Communicator() {
  if (!may_release_mpi_objects()) return;
  if (!gpu_route_ || !gpu_route_->alarm.raiser()) MPI_Comm_free(&handle_);
}

bool Communicator::agree(const Ballot& ballot) const { return vote(ballot, nullptr); }

void Communicator::fail(const std::exception_ptr& failure) const {
  if (failure != agreed_failure_) vote({}, failure);
  std::rethrow_exception(failure);
}

bool Communicator::vote(const Ballot& ballot, const std::exception_ptr& failure) const {
  require_mpi();
  if (gpu_route_) gpu_route_->meet_all();
  // Of the ranks that failed, the lowest speaks for all.
  const int claim = !failure ? 0 : (is_secondary(failure) ? size_ : 2 * size_) - rank_;
  // The largest of a number and of its complement give its range.
  const auto fingerprint = static_cast<std::int64_t>(ballot.fingerprint);
  std::array<std::int64_t, 4> votes = {claim, fingerprint, ~fingerprint,
                                       ballot.raises_hand ? 1 : 0};
  if (size_ > 1)
    MPI_Allreduce(MPI_IN_PLACE, votes.data(), votes.size(), MPI_INT64_T, MPI_MAX, handle_);

  const auto [best_claim, highest, lowest_complement, hands] = votes;
  if (best_claim != 0) {
    const int speaker = (2 * size_ - static_cast<int>(best_claim)) % size_;
    throw_agreed(share_failure(handle_, speaker, failure));
  }
  if (highest != ~lowest_complement)
    throw_agreed(std::make_exception_ptr(ShapeError(std::string(ballot.mismatch))));
  return hands != 0;
}

void Communicator::throw_agreed(const std::exception_ptr& failure) const {
  agreed_failure_ = failure;
  std::rethrow_exception(failure);
}

void Communicator::connect(Device device) const {
  require_mpi();
  try {
    if (device.is_cuda() && gpu_route_ && gpu_route_->card != device) {
      throw DeviceError(
          fmt::format("a rank drives one card: with this communicator it has used {}, "
                      "and cannot also use {}",
                      to_string(gpu_route_->card), to_string(device)));
    }
    const bool nccl_has_failed = gpu_route_ && gpu_route_->alarm.raiser();
    if (agree({device.is_cuda() ? 3U : 4U, "some ranks have their rows on a GPU, and some do not",
               nccl_has_failed}))
      gpu_route_->give_up_nccl();
    if (device.is_cpu() || gpu_route_) return;

    std::unique_ptr<GpuRoute> route = GpuRoute::agree_on(*this, device);
    agree();  // so that all have one, or none has
    gpu_route_ = std::move(route);
  } catch (...) {
    fail(std::current_exception());
  }
}

}  // namespace dsl::detail
