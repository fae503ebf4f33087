// Messages of any size, on the host.
#pragma once

#include <algorithm>
#include <vector>

#include "mpi/ranks/transfers.hpp"

namespace dsl::detail {

/// Messages between two ranks are matched in their order, among those of one tag.
inline constexpr int lists_tag = 0, exchange_tag = 1, alarm_tag = 2;

/// MPI counts in `int`, so a longer run of bytes travels in pieces.
inline constexpr Index longest_piece = Index{1} << 30;

/// Calls `visit(data, bytes)` for each.
template <class Visit>
void for_each_piece(std::byte* data, Index bytes, const Visit& visit) {
  for (Index done = 0; done < bytes; done += longest_piece)
    visit(data + done, static_cast<int>(std::min(longest_piece, bytes - done)));
}

/// Sends and receives that can be started again and again, with no allocation.
class Requests {
 public:
  Requests(MPI_Comm ranks, int tag, std::vector<Message> sent, std::vector<Message> received);
  Requests(const Requests&) = delete;
  Requests& operator=(const Requests&) = delete;
  ~Requests();

  void start();
  /// Returns whether any is still on its way.
  bool advance() noexcept;
  void wait();

 private:
  MPI_Comm ranks_;
  int tag_;
  std::vector<Message> sent_, received_;
  std::vector<MPI_Request> started_;
};

}  // namespace dsl::detail
