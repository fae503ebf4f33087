#include "runtime/cuda/solvers/solver_kernels.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "codegen/cuda/cuda_sparse_solvers.hpp"
#include "graph/sizes/shapes.hpp"
#include "ir/gpu_work.hpp"
#include "runtime/cuda/cuda_backend.hpp"
#include "runtime/cuda/gpu_steps.hpp"

namespace dsl::detail {
namespace {

/// A sparse operand becomes a column of its values.
prelude::BuiltInOperand solver_elements(const GpuQueue& queue, BoundOperand operand) {
  operand.shape = stored_shape(operand);
  if (operand.pattern != nullptr) operand.layout.row = 1;
  if (operand.shape.batch == 1) operand.layout.batch = 0;
  operand.pattern = nullptr;
  return built_in_operand(queue, operand);
}

prelude::BuiltInOperand solver_operand(const SolverMatrix& a) {
  return {{{a.values.get()}, nullptr, a.entries, 1, 0},
          a.offsets.get(),
          a.columns.get(),
          a.batch,
          a.rows,
          a.rows,
          a.entries,
          a.wide,
          false};
}

}  // namespace

BoundOperand packed_matrices(void* data, DType dtype, const Shape& shape) {
  return {static_cast<std::byte*>(data), dtype, shape, {0, shape.rows * shape.cols, 1, shape.rows}};
}

Index packed_matrices_bytes(DType dtype, const Shape& shape) {
  constexpr Index alignment = 256;
  const Index bytes = saturating_product(element_count(shape), size_of(dtype));
  return saturating_product(ceil_div(bytes, alignment), alignment);
}

SolverKernels::SolverKernels(const GpuQueue& queue, DType dtype) : queue_(queue) {
  const std::string source = emit_cuda_sparse_solvers(dtype).text;
  kernel_ = cuda_backend(queue.context.ordinal()).load({&source, 1}).front();
  const auto entry = [&](const char* name) {
    return static_cast<const GpuKernel&>(*kernel_).entry(name, queue.stream);
  };
  copy_ = entry("copy_elements");
  gather_ = entry("gather_values");
  pose_trial_ = entry("pose_trial");
  judge_trial_ = entry("judge_trial");
  sum_logs_ = entry("sum_logs");
  sum_logs_of_squares_ = entry("sum_logs_of_squares");
}

void SolverKernels::copy(const BoundOperand& from, const BoundOperand& to) const {
  prelude::SparseSolverArguments arguments = {};
  arguments.from = solver_elements(queue_, from);
  arguments.to = solver_elements(queue_, to);
  copy_.launch(blocks_for_threads(element_count(to.shape)), &arguments);
}

void SolverKernels::gather(const BoundOperand& from, const SolverMatrix& to, int* objection) const {
  prelude::SparseSolverArguments arguments = {};
  arguments.from = solver_elements(queue_, from);
  arguments.from.at.map = to.sources.get();
  arguments.from.wide = to.wide_sources;
  arguments.to = solver_operand(to);
  arguments.objection = objection;
  gather_.launch(blocks_for_threads(to.batch * to.entries), &arguments);
}

void SolverKernels::pose_trial(const SolverMatrix& a, const BoundOperand& b) const {
  prelude::SparseSolverArguments arguments = {};
  arguments.matrix = solver_operand(a);
  arguments.to = solver_elements(queue_, b);
  pose_trial_.launch(blocks_for_threads(a.batch * a.rows), &arguments);
}

void SolverKernels::judge_trial(const SolverMatrix& a, const BoundOperand& b, const BoundOperand& x,
                                int* objection) const {
  const double epsilon = a.dtype == DType::f64 ? std::numeric_limits<double>::epsilon()
                                               : std::numeric_limits<float>::epsilon();
  prelude::SparseSolverArguments arguments = {};
  arguments.matrix = solver_operand(a);
  arguments.from = solver_elements(queue_, b);
  arguments.to = solver_elements(queue_, x);
  arguments.objection = objection;
  // A stable elimination errs by a few roundings for each term of its longest sums.
  arguments.most_backward_error =
      std::clamp(4 * std::sqrt(static_cast<double>(a.rows)), 16.0, 256.0) * epsilon;
  // A singular matrix loses all the digits. This asks for a fifth of them.
  arguments.most_forward_error = std::pow(epsilon, 0.2);
  judge_trial_.launch(blocks_for_threads(a.batch * a.rows), &arguments);
}

void SolverKernels::logdet(FactorKind kind, const BoundOperand& diagonals,
                           const BoundOperand& result) const {
  prelude::SparseSolverArguments arguments = {};
  arguments.from = solver_elements(queue_, diagonals);
  arguments.to = solver_elements(queue_, result);
  (kind == FactorKind::lu ? sum_logs_ : sum_logs_of_squares_)
      .launch(result.shape.batch, &arguments);
}

}  // namespace dsl::detail
