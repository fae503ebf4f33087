#include "codegen/emit.hpp"

#include "codegen/batch_emitter.hpp"
#include "codegen/cpu/cpu_emitter.hpp"
#include "codegen/cpu/cpu_tiles.hpp"
#include "codegen/cuda/cuda_emitter.hpp"
#include "codegen/cuda/cuda_factorization.hpp"
#include "ir/long_products.hpp"
#include "support/overloaded.hpp"

namespace dsl::detail {

KernelSource emit_step(const Machine& machine, const StepPlan& step, const PatternTable& patterns) {
  const bool gpu = machine.gpu();
  return match(
      step.kernel,
      [&](const Sweep&) {
        return gpu ? emit_cuda_sweep(step, patterns) : emit_cpu_kernel(step, patterns);
      },
      [&](const TileKernel& kernel) {
        return gpu ? emit_cuda_tiles(kernel, step) : emit_cpu_tiles(kernel, step);
      },
      [&](const BatchKernel& kernel) { return emit_batch_kernel(machine, kernel, step); },
      [&](const BuiltIn& kernel) {
        return gpu ? emit_cuda_built_in(kernel, step) : KernelSource();
      },
      [&](const SparseBySparse& kernel) {
        return gpu ? emit_cuda_product(kernel, step, patterns) : KernelSource();
      },
      [&](const Factorization&) { return gpu ? emit_cuda_factorization(step) : KernelSource(); },
      [&](Decomposition) { return gpu ? emit_cuda_decomposition(step) : KernelSource(); },
      [&](const BlasCall&) {
        return gpu && cublas_run_length(step) > 0 ? emit_cuda_long_product(step) : KernelSource();
      },
      [](const SolverCall&) { return KernelSource(); },
      [](SparseSubstitution) { return KernelSource(); },
      [](ScatteredProduct) { return KernelSource(); }, [](CusparseCall) { return KernelSource(); });
}

}  // namespace dsl::detail
