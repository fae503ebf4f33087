#include "mpi/ranks/communicator.hpp"

#include <array>

#include "dsl/errors.hpp"
#include "mpi/ranks/failures.hpp"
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
  MPI_Comm_set_attr(users, attachment_key(), new Attached(made));
  return made;
}

Communicator::Communicator(MPI_Comm duplicate) : handle_(duplicate) {
  MPI_Comm_set_errhandler(handle_, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(handle_, &rank_);
  MPI_Comm_size(handle_, &size_);
}

// Freeing only marks a communicator, and waits for no other rank.
Communicator::~Communicator() {
  if (may_release_mpi_objects()) MPI_Comm_free(&handle_);
}

bool Communicator::agree(const Ballot& ballot) const { return vote(ballot, nullptr); }

void Communicator::fail(const std::exception_ptr& failure) const {
  if (failure != agreed_failure_) vote({}, failure);
  std::rethrow_exception(failure);
}

bool Communicator::vote(const Ballot& ballot, const std::exception_ptr& failure) const {
  require_mpi();
  // The largest of a number and of its complement give its range.
  const auto fingerprint = static_cast<std::int64_t>(ballot.fingerprint);
  std::array<std::int64_t, 4> votes = {failure ? size_ - rank_ : 0, fingerprint, ~fingerprint,
                                       ballot.raises_hand ? 1 : 0};
  if (size_ > 1)
    MPI_Allreduce(MPI_IN_PLACE, votes.data(), votes.size(), MPI_INT64_T, MPI_MAX, handle_);

  const auto [ranks_from_first_failure, highest, lowest_complement, hands] = votes;
  if (ranks_from_first_failure != 0) {
    const int first = size_ - static_cast<int>(ranks_from_first_failure);
    throw_agreed(share_failure(handle_, first, failure));
  }
  if (highest != ~lowest_complement)
    throw_agreed(std::make_exception_ptr(ShapeError(std::string(ballot.mismatch))));
  return hands != 0;
}

void Communicator::throw_agreed(const std::exception_ptr& failure) const {
  agreed_failure_ = failure;
  std::rethrow_exception(failure);
}

void Communicator::connect(Device /*device*/) const { agree(); }

}  // namespace dsl::detail
