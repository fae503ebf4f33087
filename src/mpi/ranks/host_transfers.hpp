// Transfers of memory that MPI can address.
#pragma once

#include "mpi/ranks/transfers.hpp"

namespace dsl::detail {

std::unique_ptr<Transfer> new_host_exchange(const Communicator& ranks, Messages messages);
std::unique_ptr<Transfer> new_host_all_reduce(const Communicator& ranks,
                                              std::vector<PartialResult> partials);

}  // namespace dsl::detail
