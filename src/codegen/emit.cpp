#include "codegen/emit.hpp"

#include "codegen/batch_emitter.hpp"
#include "codegen/cpu/cpu_emitter.hpp"
#include "codegen/cuda/cuda_emitter.hpp"
#include "codegen/cuda/cuda_factorization.hpp"
#include "ir/long_products.hpp"

namespace dsl::detail {

KernelSource emit_step(const Machine& machine, const StepPlan& step, const PatternTable& patterns) {
  if (step.is_sweep())
    return machine.gpu() ? emit_cuda_sweep(step, patterns) : emit_cpu_kernel(step, patterns);
  if (step.routine == Routine::batch) return emit_batch_kernel(machine, step);
  if (step.routine == Routine::gpu_factorization) return emit_cuda_factorization(step);
  if (step.routine == Routine::gpu_product) return emit_cuda_product(step, patterns);
  if (step.routine == Routine::cublas_gemm && cublas_run_length(step) > 0)
    return emit_cuda_long_product(step);
  return machine.gpu() && step.routine == Routine::built_in ? emit_cuda_built_in(step)
                                                            : KernelSource{};
}

}  // namespace dsl::detail
