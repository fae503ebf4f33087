#include "runtime/cuda/solvers/factor_on_host.hpp"

#include <fmt/format.h>

#include <utility>
#include <vector>

#include "graph/sizes/shapes.hpp"
#include "runtime/transfers.hpp"

namespace dsl::detail {

FactorOnHost::FactorOnHost(const GpuQueue& queue, const FactorRequest& request, std::string reason)
    : queue_(queue),
      dtype_(request.dtype),
      batch_(request.batch),
      reason_(std::move(reason)),
      kernels_(queue, dtype_),
      factor_(host_sparse_factor(request)),
      logdets_(queue.allocate(batch_ * size_of(dtype_), Contents::any)) {}

void FactorOnHost::factor(const BoundOperand& a, int* codes) {
  const TransferPurpose purpose("a sparse factor that is on the host");
  const Index entries = a.pattern->entries(), size = size_of(dtype_);
  const Index stored = a.shape.batch == 1 || a.layout.batch == 0 ? 1 : batch_;
  const std::shared_ptr<void> values = allocate_host(stored * entries * size);
  BoundOperand on_host = a;
  on_host.data = static_cast<std::byte*>(values.get());
  on_host.layout.batch = stored == 1 ? 0 : entries;
  const Index together = a.layout.batch == entries ? stored : 1;
  for (Index k = 0; k < stored; k += together) {
    queue_.copy_to_host(on_host.data + k * entries * size, a.data + k * a.layout.batch * size,
                        together * entries * size);
  }
  std::vector<int> found(static_cast<std::size_t>(batch_));
  factor_->factor(on_host, found.data());
  queue_.copy_from_host(codes, found.data(), batch_ * Index{sizeof(int)});
}

Index FactorOnHost::solve_workspace_bytes(const Shape& x) const {
  return packed_matrices_bytes(dtype_, x);
}

void FactorOnHost::solve(const BoundOperand& b, const BoundOperand& x, bool transposed,
                         std::byte* workspace) const {
  const TransferPurpose purpose("a sparse factor that is on the host");
  const Index size = element_count(x.shape) * size_of(dtype_);
  if (size == 0) return;
  const BoundOperand packed = packed_matrices(workspace, dtype_, x.shape);
  const std::shared_ptr<void> host_b = allocate_host(size), host_x = allocate_host(size),
                              host_work = allocate_host(factor_->solve_workspace_bytes(x.shape));
  kernels_.copy(b, packed);
  queue_.copy_to_host(host_b.get(), workspace, size);
  factor_->solve(packed_matrices(host_b.get(), dtype_, x.shape),
                 packed_matrices(host_x.get(), dtype_, x.shape), transposed,
                 static_cast<std::byte*>(host_work.get()));
  queue_.copy_from_host(workspace, host_x.get(), size);
  kernels_.copy(packed, x);
}

void FactorOnHost::logdet(const BoundOperand& result) const {
  const TransferPurpose purpose("a sparse factor that is on the host");
  const Index size = batch_ * size_of(dtype_);
  const std::shared_ptr<void> on_host = allocate_host(size);
  factor_->logdet(packed_matrices(on_host.get(), dtype_, {batch_, 1, 1}));
  queue_.copy_from_host(logdets_.get(), on_host.get(), size);
  kernels_.copy(packed_matrices(logdets_.get(), dtype_, {batch_, 1, 1}), result);
}

std::string FactorOnHost::summary() const {
  return fmt::format("{}; copied to the host and back, as {}", factor_->summary(), reason_);
}

}  // namespace dsl::detail
