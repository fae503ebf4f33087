#include "mpi/ranks/transfers.hpp"

#include "mpi/ranks/gpu_transfers.hpp"
#include "mpi/ranks/host_transfers.hpp"

namespace dsl::detail {

std::unique_ptr<Transfer> new_exchange(const Communicator& ranks, const Queue& queue,
                                       Messages messages) {
  return queue.device().is_cpu() ? new_host_exchange(ranks, std::move(messages))
                                 : new_gpu_exchange(ranks, queue, std::move(messages));
}

std::unique_ptr<Transfer> new_all_reduce(const Communicator& ranks, const Queue& queue,
                                         std::vector<PartialResult> partials) {
  return queue.device().is_cpu() ? new_host_all_reduce(ranks, std::move(partials))
                                 : new_gpu_all_reduce(ranks, queue, std::move(partials));
}

}  // namespace dsl::detail
