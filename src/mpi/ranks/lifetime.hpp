// MPI belongs to the caller, who may end it while the library's objects live.
#pragma once

namespace dsl::detail {

bool mpi_has_ended();

/// Throws `Error` unless MPI has started and has not ended.
void require_mpi();

/// Whether a destructor may call MPI on this thread. If not, `MPI_Finalize` frees what it leaves.
bool may_release_mpi_objects();

}  // namespace dsl::detail
