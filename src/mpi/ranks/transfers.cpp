#include "mpi/ranks/transfers.hpp"

#include "dsl/errors.hpp"
#include "mpi/ranks/host_transfers.hpp"

namespace dsl::detail {

std::unique_ptr<Transfer> new_exchange(const Communicator& ranks, const Queue& queue,
                                       Messages messages) {
  if (!queue.device().is_cpu()) throw DeviceError("rows can be exchanged only on the CPU");
  return new_host_exchange(ranks, std::move(messages));
}

std::unique_ptr<Transfer> new_all_reduce(const Communicator& ranks, const Queue& queue,
                                         std::vector<PartialResult> partials) {
  if (!queue.device().is_cpu()) throw DeviceError("ranks can reduce only on the CPU");
  return new_host_all_reduce(ranks, std::move(partials));
}

}  // namespace dsl::detail
