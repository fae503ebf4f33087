// Carrying an exception from one rank to the others.
#pragma once

#include <mpi.h>

#include <exception>

#include "dsl/errors.hpp"

namespace dsl::detail {

/// One that another rank's failure has caused. If that reaches the same agreement, it is thrown.
class SecondaryFailure : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

bool is_secondary(const std::exception_ptr& failure) noexcept;

/// Collective. Returns the failure of rank `source` as one of the library's errors. `mine` is this
/// rank's own, or null. Unless that says the same, the message names the source.
std::exception_ptr share_failure(MPI_Comm ranks, int source,
                                 const std::exception_ptr& mine) noexcept;

}  // namespace dsl::detail
