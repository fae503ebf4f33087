// Sparse triangular solves through cusparseSpSM.
#include <algorithm>
#include <vector>

#include "graph/sizes/shapes.hpp"
#include "runtime/counters.hpp"
#include "runtime/cuda/solvers/gpu_solvers.hpp"
#include "runtime/cuda/solvers/solver_kernels.hpp"
#include "runtime/cuda/vendor/cusparse_descriptors.hpp"

namespace dsl::detail {
namespace {

/// A batch of triangles is one block-diagonal matrix. With one triangle, a batch of right-hand
/// sides is more columns. Either way cuSPARSE sees a single system, which is never transposed.
class GpuSubstitution final : public BoundStep {
 public:
  GpuSubstitution(const GpuQueue& queue, std::span<const BoundOperand> operands, bool upper,
                  bool transposed)
      : queue_(queue),
        t_(operands[0]),
        b_(operands[1]),
        x_(operands[2]),
        kernels_(queue, x_.dtype),
        triangle_(queue, *t_.pattern,
                  {upper ? Selection::Part::upper : Selection::Part::lower,
                   transposed ? Selection::Place::transposed : Selection::Place::same},
                  x_.dtype, t_.shape.batch, SolverMatrix::Indices::block_diagonal),
        bytes_(triangle_.bytes),
        packed_b_(new_stack()),
        packed_x_(new_stack()) {
    const Index rows = triangle_.batch * triangle_.rows;
    sparse_ = describe_csr(queue, {rows, rows, triangle_.batch * triangle_.entries, triangle_.wide,
                                   triangle_.offsets.get(), triangle_.columns.get(),
                                   triangle_.values.get(), x_.dtype});
    cusparseFillMode_t fill =
        upper != transposed ? CUSPARSE_FILL_MODE_UPPER : CUSPARSE_FILL_MODE_LOWER;
    cusparseDiagType_t diagonal = CUSPARSE_DIAG_TYPE_NON_UNIT;
    const auto& set = cuda_api::cusparse().cusparseSpMatSetAttribute;
    set(sparse_.get(), CUSPARSE_SPMAT_FILL_MODE, &fill, sizeof(fill));
    set(sparse_.get(), CUSPARSE_SPMAT_DIAG_TYPE, &diagonal, sizeof(diagonal));

    const Index cols = element_count(x_.shape) / rows;
    for (Index first = 0; first < cols; first += most_matrices_per_call)
      analyse(rows, first, std::min(most_matrices_per_call, cols - first));
  }

  /// The analysis keeps a copy of the values. CuPy finds that the result must start as zeros.
  void run() override {
    kernels_.gather(t_, triangle_);
    kernels_.copy(b_, packed_b_);
    queue_.memory.zero(packed_x_.data, element_count(x_.shape) * size_of(x_.dtype));
    queue_.with_cusparse([&](const cuda_api::Cusparse& calls, cusparseHandle_t handle) {
      for (const Columns& columns : groups_) {
        calls.cusparseSpSM_updateMatrix(handle, columns.analysis.get(), triangle_.values.get(),
                                        CUSPARSE_SPSM_UPDATE_GENERAL);
        invoke(calls.cusparseSpSM_solve, handle, columns);
      }
    });
    kernels_.copy(packed_x_, x_);
  }

  /// cuSPARSE may allocate as it solves.
  bool can_be_recorded() const override { return false; }
  Index workspace_bytes() const override { return bytes_; }

 private:
  /// As many as surely fit in a grid.
  struct Columns {
    MatrixDescriptor b, x;
    std::shared_ptr<cusparseSpSMDescr> analysis;
  };

  void* new_block(Index size) {
    bytes_ += size;
    return blocks_.emplace_back(queue_.allocate(size, Contents::zeros)).get();
  }

  /// Like X, and column-major as the single system sees it.
  BoundOperand new_stack() {
    const auto& [batch, rows, cols] = x_.shape;
    BoundOperand stack =
        packed_matrices(new_block(packed_matrices_bytes(x_.dtype, x_.shape)), x_.dtype, x_.shape);
    if (triangle_.batch > 1) stack.layout = {0, rows, 1, batch * rows};
    return stack;
  }

  void analyse(Index rows, Index first, Index count) {
    const auto describe = [&](const BoundOperand& stack) {
      const cuda_api::Cusparse& calls = cuda_api::cusparse();
      cusparseDnMatDescr_t dense = nullptr;
      calls.cusparseCreateDnMat(&dense, rows, count, rows,
                                stack.data + first * rows * size_of(stack.dtype),
                                cuda_type_of(stack.dtype), CUSPARSE_ORDER_COL);
      return owned_descriptor(queue_, dense, calls.cusparseDestroyDnMat);
    };
    Columns& columns = groups_.emplace_back();
    columns.b = describe(packed_b_);
    columns.x = describe(packed_x_);
    std::size_t size = 0;
    queue_.with_cusparse([&](const cuda_api::Cusparse& calls, cusparseHandle_t handle) {
      cusparseSpSMDescr_t analysis = nullptr;
      calls.cusparseSpSM_createDescr(&analysis);
      columns.analysis = {
          analysis, [&context = queue_.context, &calls](cusparseSpSMDescr_t dying) {
            context.release_after_work([&calls, dying] { calls.cusparseSpSM_destroyDescr(dying); });
          }};
      invoke(calls.cusparseSpSM_bufferSize, handle, columns, &size);
    });
    ++counters.workspace_queries;
    void* const buffer = new_block(static_cast<Index>(std::min<std::size_t>(size, max_index)));
    queue_.with_cusparse([&](const cuda_api::Cusparse& calls, cusparseHandle_t handle) {
      invoke(calls.cusparseSpSM_analysis, handle, columns, buffer);
    });
  }

  template <class Call, class... Last>
  void invoke(const Call& call, cusparseHandle_t handle, const Columns& columns,
              Last... last) const {
    with_compute_type(x_.dtype, [&]<class T>(T) {
      static constexpr T one = 1;
      call(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, CUSPARSE_OPERATION_NON_TRANSPOSE, &one,
           sparse_.get(), columns.b.get(), columns.x.get(), cuda_type_of(x_.dtype),
           CUSPARSE_SPSM_ALG_DEFAULT, columns.analysis.get(), last...);
    });
  }

  const GpuQueue& queue_;
  const BoundOperand &t_, &b_, &x_;
  SolverKernels kernels_;
  SolverMatrix triangle_;
  Index bytes_;
  std::vector<std::shared_ptr<void>> blocks_;
  BoundOperand packed_b_, packed_x_;
  SparseDescriptor sparse_;
  std::vector<Columns> groups_;
};

}  // namespace

std::unique_ptr<BoundStep> gpu_substitution(const GpuQueue& queue,
                                            std::span<const BoundOperand> operands, bool upper,
                                            bool transposed) {
  return std::make_unique<GpuSubstitution>(queue, operands, upper, transposed);
}

}  // namespace dsl::detail
