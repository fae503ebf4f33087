// Transfers of a GPU's memory. `start` only launches. The host waits in `finish`, by when the GPU
// has been given other work, and that is where a failure of either is thrown.
#pragma once

#include "mpi/ranks/transfers.hpp"

namespace dsl::detail {

std::unique_ptr<Transfer> new_gpu_exchange(const Communicator& ranks, const Queue& queue,
                                           Messages messages);
/// It goes through the host even beside NCCL, which has no mix of combinations, and promises
/// nothing of a NaN in a maximum.
std::unique_ptr<Transfer> new_gpu_all_reduce(const Communicator& ranks, const Queue& queue,
                                             std::vector<PartialResult> partials);

}  // namespace dsl::detail
