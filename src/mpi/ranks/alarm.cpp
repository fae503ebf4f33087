#include "mpi/ranks/alarm.hpp"

#include "mpi/ranks/requests.hpp"

namespace dsl::detail {

void Alarm::raise() noexcept {
  if (raiser()) return;  // all have been told
  int own = 0, size = 0;
  MPI_Comm_rank(ranks_, &own);
  MPI_Comm_size(ranks_, &size);
  raiser_ = own;
  for (int rank = 0; rank < size; ++rank) {
    if (rank == own) continue;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(nullptr, 0, MPI_BYTE, rank, alarm_tag, ranks_, &request);
    MPI_Request_free(&request);
  }
}

std::optional<int> Alarm::raiser() noexcept {
  while (true) {
    int has_come = 0;
    MPI_Status status = {};
    MPI_Iprobe(MPI_ANY_SOURCE, alarm_tag, ranks_, &has_come, &status);
    if (has_come == 0) return raiser_;
    MPI_Recv(nullptr, 0, MPI_BYTE, status.MPI_SOURCE, alarm_tag, ranks_, MPI_STATUS_IGNORE);
    raiser_ = raiser_.value_or(status.MPI_SOURCE);
  }
}

}  // namespace dsl::detail
