// Carrying an exception from one rank to the others.
#pragma once

#include <mpi.h>

#include <exception>

namespace dsl::detail {

/// Collective. Returns the failure of rank `source` as one of the library's errors. `mine` is this
/// rank's own, or null. Unless that says the same, the message names the source.
std::exception_ptr share_failure(MPI_Comm ranks, int source,
                                 const std::exception_ptr& mine) noexcept;

}  // namespace dsl::detail
