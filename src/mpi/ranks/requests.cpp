#include "mpi/ranks/requests.hpp"

#include "mpi/ranks/lifetime.hpp"
#include "support/index_arithmetic.hpp"

namespace dsl::detail {

Requests::Requests(MPI_Comm ranks, int tag, std::vector<Message> sent,
                   std::vector<Message> received)
    : ranks_(ranks), tag_(tag), sent_(std::move(sent)), received_(std::move(received)) {
  Index pieces = 0;
  for (const Message& message : sent_) pieces += ceil_div(message.bytes, longest_piece);
  for (const Message& message : received_) pieces += ceil_div(message.bytes, longest_piece);
  started_.reserve(pieces);
}

Requests::~Requests() {
  if (!started_.empty() && !mpi_has_ended()) wait();
}

void Requests::start() {
  require_mpi();
  wait();
  for (const Message& message : received_) {
    for_each_piece(message.data, message.bytes, [&](std::byte* data, int bytes) {
      MPI_Irecv(data, bytes, MPI_BYTE, message.rank, tag_, ranks_, &started_.emplace_back());
    });
  }
  for (const Message& message : sent_) {
    for_each_piece(message.data, message.bytes, [&](std::byte* data, int bytes) {
      MPI_Isend(data, bytes, MPI_BYTE, message.rank, tag_, ranks_, &started_.emplace_back());
    });
  }
}

bool Requests::advance() noexcept {
  if (started_.empty()) return false;
  int are_done = 0;
  MPI_Testall(static_cast<int>(started_.size()), started_.data(), &are_done, MPI_STATUSES_IGNORE);
  if (are_done != 0) started_.clear();
  return are_done == 0;
}

void Requests::wait() {
  if (started_.empty()) return;
  MPI_Waitall(static_cast<int>(started_.size()), started_.data(), MPI_STATUSES_IGNORE);
  started_.clear();
}

}  // namespace dsl::detail
