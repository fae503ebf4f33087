// The communicator's collective calls on the host.
#include <boost/container_hash/hash.hpp>
#include <limits>
#include <numeric>
#include <optional>

#include "mpi/ranks/communicator.hpp"
#include "mpi/ranks/requests.hpp"

namespace dsl::detail {
namespace {

/// One message for each list that is not empty.
std::vector<Message> messages_of_lists(const Communicator::Lists& lists) {
  std::vector<Message> messages;
  // A message that is sent is only read.
  auto* next = reinterpret_cast<std::byte*>(const_cast<Index*>(lists.items.data()));
  for (std::size_t rank = 0; rank < lists.counts.size(); ++rank) {
    const Index bytes = lists.counts[rank] * Index{sizeof(Index)};
    if (bytes > 0) messages.push_back({static_cast<int>(rank), next, bytes});
    next += bytes;
  }
  return messages;
}

}  // namespace

std::vector<Index> Communicator::all_gather(std::span<const Index> mine) const {
  std::vector<Index> all, cuts;
  try {
    all.resize(mine.size() * size_);
    std::ranges::copy(mine, all.begin() + std::ssize(mine) * rank_);
    for (Index rank = 0; rank <= size_; ++rank)
      cuts.push_back(rank * static_cast<Index>(mine.size_bytes()));
  } catch (...) {
    fail(std::current_exception());
  }
  all_gather_in_place(reinterpret_cast<std::byte*>(all.data()), cuts);
  return all;
}

Communicator::Lists Communicator::all_to_all(const Lists& sent) const {
  Lists received;
  together([&] { received.counts.resize(size_); });
  MPI_Alltoall(sent.counts.data(), 1, MPI_INT64_T, received.counts.data(), 1, MPI_INT64_T, handle_);

  std::optional<Requests> requests;
  together([&] {
    received.items.resize(std::reduce(received.counts.begin(), received.counts.end()));
    requests.emplace(handle_, lists_tag, messages_of_lists(sent), messages_of_lists(received));
  });
  // NOLINTBEGIN(bugprone-unchecked-optional-access): `together` throws if it was not made
  requests->start();
  requests->wait();
  // NOLINTEND(bugprone-unchecked-optional-access)
  return received;
}

void Communicator::all_gather_in_place(std::byte* whole, std::span<const Index> cuts) const {
  const bool fits_an_int = cuts.back() <= std::numeric_limits<int>::max();
  std::vector<int> starts, lengths;
  together(
      [&] {
        for (int rank = 0; fits_an_int && rank < size_; ++rank) {
          starts.push_back(static_cast<int>(cuts[rank]));
          lengths.push_back(static_cast<int>(cuts[rank + 1] - cuts[rank]));
        }
      },
      {boost::hash_range(cuts.begin(), cuts.end()), "the ranks are not gathering the same thing"});
  if (size_ == 1 || cuts.front() == cuts.back()) return;

  if (fits_an_int) {
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, whole, lengths.data(), starts.data(), MPI_BYTE,
                   handle_);
    return;
  }
  for (int rank = 0; rank < size_; ++rank) {
    for_each_piece(
        whole + cuts[rank], cuts[rank + 1] - cuts[rank],
        [&](std::byte* data, int bytes) { MPI_Bcast(data, bytes, MPI_BYTE, rank, handle_); });
  }
}

}  // namespace dsl::detail
