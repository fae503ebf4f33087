#include "runtime/cuda/solvers/cudss_solver.hpp"

#include <fmt/format.h>

#include "dsl/errors.hpp"
#include "graph/sizes/shapes.hpp"
#include "runtime/counters.hpp"
#include "runtime/cuda/vendor/cusparse_descriptors.hpp"
#include "runtime/cuda/vendor/factorization_memory.hpp"
#include "runtime/transfers.hpp"

namespace dsl::detail {

namespace dss = cuda_api::dss;

template <class Pointer, class Destroy>
CudssSolver::Owned<Pointer> CudssSolver::kept_until_idle(Pointer object, Destroy destroy) const {
  return {object, [&context = queue_.context, destroy](Pointer dying) {
            context.release_after_work([destroy, dying] { destroy(dying); });
          }};
}

template <class T>
void CudssSolver::set(dss::Setting setting, T value) const {
  calls_.cudssConfigSet(config_.get(), setting, &value, sizeof(value));
}

CudssSolver::CudssSolver(const GpuQueue& queue, const cuda_api::Cudss& calls, FactorKind kind,
                         const SolverMatrix& a, const BoundOperand& b, const BoundOperand& x)
    : queue_(queue), calls_(calls), kind_(kind), batch_(a.batch) {
  queue.stream.submit_at_home([&](CUstream stream) {
    dss::Handle handle = nullptr;
    calls.cudssCreate(&handle);
    handle_ = kept_until_idle(handle, calls.cudssDestroy);
    calls.cudssSetStream(handle, stream);

    dss::Config config = nullptr;
    calls.cudssConfigCreate(&config);
    config_ = kept_until_idle(config, calls.cudssConfigDestroy);
    // Matching would tie the analysis to the values, and scale the factor's diagonal.
    set(dss::Setting::matching, 0);
    // The default is absolute, so it would replace every pivot of a small enough matrix.
    set(dss::Setting::pivot_epsilon, 0.0);
    if (batch_ > 1) set(dss::Setting::batch, as_vendor_int(batch_));

    const cudaDataType indices = a.wide ? CUDA_R_64I : CUDA_R_32I;
    dss::Matrix matrix = nullptr;
    calls.cudssMatrixCreateCsr(
        &matrix, a.rows, a.rows, a.entries, a.offsets.get(), nullptr, a.columns.get(),
        a.values.get(), indices, indices, cuda_type_of(a.dtype),
        kind == FactorKind::lu ? dss::Structure::general : dss::Structure::positive_definite,
        dss::Stored::whole, dss::Base::zero);
    a_ = owned_descriptor(queue, matrix, calls.cudssMatrixDestroy);
    b_ = describe(b);
    x_ = describe(x);

    dss::Data data = nullptr;
    calls.cudssDataCreate(handle, &data);
    data_ = kept_until_idle(
        data, [&calls, handle](dss::Data dying) { calls.cudssDataDestroy(handle, dying); });
    const dss::Status status = execute(dss::Phase::analysis, b_, x_);
    if (status == dss::Status::out_of_memory)
      throw MemoryError("cudssExecute: there is too little memory to analyse a sparse matrix");
    check(status, "cudssExecute");
    queue.stream.wait_at_home();
    get(dss::Finding::factor_entries, &factor_entries_, sizeof(factor_entries_));
    get(dss::Finding::memory, &memory_, sizeof(memory_));
  });
  ++counters.workspace_queries;
}

bool CudssSolver::factor() {
  const TransferPurpose purpose("the status of cuDSS's factorization");
  int info = 0;
  dss::Status status = dss::Status::success;
  queue_.stream.submit_at_home([&](CUstream) {
    calls_.cudssDataSet(handle_.get(), data_.get(), dss::Finding::info, &info, sizeof(info));
    if (kind_ == FactorKind::lu) set(dss::Setting::transposed, 0);
    status = execute(dss::Phase::factorization, b_, x_);
    if (status == dss::Status::out_of_memory) {
      queue_.memory.release_pool();  // cuDSS allocates for itself
      status = execute(dss::Phase::factorization, b_, x_);
    }
    queue_.stream.wait_at_home();
    get(dss::Finding::info, &info, sizeof(info));
  });
  if (info != 0 || status == dss::Status::out_of_memory) return false;
  check(status, "cudssExecute");
  return true;
}

void CudssSolver::solve(const BoundOperand& b, const BoundOperand& x, bool transposed) const {
  const auto lock = hold(Lock::gpu_handles);
  queue_.stream.submit_at_home([&](CUstream) {
    if (kind_ == FactorKind::lu) set(dss::Setting::transposed, int{transposed});
    check(execute(dss::Phase::solve, describe(b), describe(x)), "cudssExecute");
  });
}

void CudssSolver::copy_diagonals(const BoundOperand& to) const {
  const auto lock = hold(Lock::gpu_handles);
  queue_.stream.submit_at_home([&](CUstream) {
    get(dss::Finding::diagonal, to.data, element_count(to.shape) * size_of(to.dtype));
  });
}

/// One matrix takes the members of a batch as further columns.
CudssSolver::Matrix CudssSolver::describe(const BoundOperand& dense) const {
  const auto& [batch, rows, cols] = dense.shape;
  dss::Matrix matrix = nullptr;
  calls_.cudssMatrixCreateDn(&matrix, rows, batch / batch_ * cols, rows, dense.data,
                             cuda_type_of(dense.dtype), dss::Order::column_major);
  return owned_descriptor(queue_, matrix, calls_.cudssMatrixDestroy);
}

void CudssSolver::get(dss::Finding finding, void* into, Index bytes) const {
  const auto wanted = static_cast<std::size_t>(bytes);
  std::size_t written = 0;
  calls_.cudssDataGet(handle_.get(), data_.get(), finding, into, wanted, &written);
  if (written != wanted)
    throw DeviceError(fmt::format("cudssDataGet wrote {} bytes, and not {}", written, wanted));
}

dss::Status CudssSolver::execute(dss::Phase phase, const Matrix& b, const Matrix& x) const {
  return calls_.cudssExecute.unchecked(handle_.get(), phase, config_.get(), data_.get(), a_.get(),
                                       x.get(), b.get());
}

}  // namespace dsl::detail
