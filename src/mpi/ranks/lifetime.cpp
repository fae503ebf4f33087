#include "mpi/ranks/lifetime.hpp"

#include <mpi.h>

#include "dsl/errors.hpp"

namespace dsl::detail {

bool mpi_has_ended() {
  int has_ended = 0;
  MPI_Finalized(&has_ended);
  return has_ended != 0;
}

void require_mpi() {
  if (mpi_has_ended()) throw Error("MPI has ended: this call must come before MPI_Finalize");
  int has_started = 0;
  MPI_Initialized(&has_started);
  if (has_started == 0) throw Error("MPI has not started: call MPI_Init first");
}

bool may_release_mpi_objects() {
  if (mpi_has_ended()) return false;
  int is_main = 0, level = 0;
  MPI_Is_thread_main(&is_main);
  MPI_Query_thread(&level);
  return is_main != 0 || level == MPI_THREAD_MULTIPLE;
}

}  // namespace dsl::detail
