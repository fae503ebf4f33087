// cuDSS pivots only within small blocks, and reports neither a singular matrix nor an unstable
// elimination. So its factors must first solve a trial system, and the host takes over if they
// fail.
#include <fmt/format.h>

#include <optional>

#include "graph/sizes/shapes.hpp"
#include "runtime/cuda/solvers/cudss_solver.hpp"
#include "runtime/cuda/solvers/factor_on_host.hpp"
#include "runtime/cuda/solvers/gpu_solvers.hpp"
#include "runtime/transfers.hpp"

namespace dsl::detail {
namespace {

Selection entries_read_by(FactorKind kind) {
  if (kind == FactorKind::lu) return {};
  return {Selection::Part::lower, Selection::Place::both};
}

class CheckedFactor final : public SparseFactor {
 public:
  CheckedFactor(const GpuQueue& queue, const cuda_api::Cudss& calls, const FactorRequest& request)
      : queue_(queue),
        request_(request),
        kernels_(queue, request.dtype),
        matrix_(queue, *request.pattern, entries_read_by(request.kind), request.dtype,
                request.batch, SolverMatrix::Indices::shared),
        scratch_(queue.allocate(scratch_bytes(), Contents::zeros)),
        solver_(queue, calls, request.kind, matrix_, columns(0), columns(1)) {
    request.limit.on(queue).check(solver_.memory().peak_on_device, [&] {
      return fmt::format("a sparse factor of {} entries", solver_.factor_entries());
    });
  }

  void factor(const BoundOperand& a, int* codes) override {
    uses_host_ = false;
    if (factor_on_gpu(a)) return queue_.memory.zero(codes, request_.batch * Index{sizeof(int)});
    if (!host_) host_.emplace(queue_, request_, "cuDSS gave no factors that pass their check");
    uses_host_ = true;
    host_->factor(a, codes);
  }

  Index solve_workspace_bytes(const Shape& x) const override {
    return saturating_product(2, packed_matrices_bytes(request_.dtype, x));
  }

  void solve(const BoundOperand& b, const BoundOperand& x, bool transposed,
             std::byte* workspace) const override {
    if (const FactorOnHost* host = host_in_use()) return host->solve(b, x, transposed, workspace);
    if (element_count(x.shape) == 0) return;
    const DType dtype = request_.dtype;
    const BoundOperand packed_b = packed_matrices(workspace, dtype, x.shape);
    const BoundOperand packed_x =
        packed_matrices(workspace + packed_matrices_bytes(dtype, x.shape), dtype, x.shape);
    kernels_.copy(b, packed_b);
    solver_.solve(packed_b, packed_x, transposed);
    kernels_.copy(packed_x, x);
  }

  void logdet(const BoundOperand& result) const override {
    if (const FactorOnHost* host = host_in_use()) return host->logdet(result);
    solver_.copy_diagonals(columns(0));
    kernels_.logdet(request_.kind, columns(0), result);
  }

  Index bytes() const override {
    return matrix_.bytes + scratch_bytes() + solver_.memory().kept_on_device +
           (host_ ? host_->bytes() : 0);
  }

  std::string summary() const override {
    if (const FactorOnHost* host = host_in_use()) return host->summary();
    return fmt::format("{} by cuDSS in its own ordering, {} entries, checked by a trial solve",
                       request_.kind == FactorKind::lu ? "LU" : "Cholesky",
                       solver_.factor_entries());
  }

 private:
  /// cuDSS never sees a value that is not finite, as nothing says what it would do.
  bool factor_on_gpu(const BoundOperand& a) {
    queue_.memory.zero(objection(), sizeof(int));
    kernels_.gather(a, matrix_, objection());
    if (is_objected_to() || !solver_.factor()) return false;
    kernels_.pose_trial(matrix_, columns(0));
    solver_.solve(columns(0), columns(1), false);
    kernels_.judge_trial(matrix_, columns(0), columns(1), objection());
    return !is_objected_to();
  }

  bool is_objected_to() const {
    const TransferPurpose purpose("the check of cuDSS's factors");
    int found = 0;
    queue_.copy_to_host(&found, objection(), sizeof(found));
    return found != 0;
  }

  const FactorOnHost* host_in_use() const { return uses_host_ && host_ ? &*host_ : nullptr; }

  // The scratch has two arrays with a column for each matrix, and then the objection.
  Shape columns_shape() const { return {matrix_.batch, matrix_.rows, 1}; }
  Index columns_bytes() const { return packed_matrices_bytes(matrix_.dtype, columns_shape()); }
  Index scratch_bytes() const { return 2 * columns_bytes() + Index{sizeof(int)}; }
  BoundOperand columns(Index place) const {
    return packed_matrices(static_cast<std::byte*>(scratch_.get()) + place * columns_bytes(),
                           matrix_.dtype, columns_shape());
  }
  int* objection() const { return columns(2).as<int>(); }

  const GpuQueue& queue_;
  FactorRequest request_;
  SolverKernels kernels_;
  SolverMatrix matrix_;
  std::shared_ptr<void> scratch_;
  CudssSolver solver_;
  std::optional<FactorOnHost> host_;  ///< analysed when it is first needed
  bool uses_host_ = false;
};

}  // namespace

std::unique_ptr<SparseFactor> gpu_sparse_factor(const GpuQueue& queue,
                                                const FactorRequest& request) {
  if (request.batch == 0)
    return std::make_unique<FactorOnHost>(queue, request, "the batch is empty");
  if (const cuda_api::Cudss* calls = cuda_api::cudss())
    return std::make_unique<CheckedFactor>(queue, *calls, request);
  return std::make_unique<FactorOnHost>(queue, request, "cuDSS (libcudss.so.1) is not installed");
}

}  // namespace dsl::detail
