#include "runtime/cpu/cpu_backend.hpp"

#include <algorithm>

#include "dsl/errors.hpp"
#include "runtime/cpu/batch_runner.hpp"
#include "runtime/cpu/blas/blas.hpp"
#include "runtime/cpu/blas/decomposition_step.hpp"
#include "runtime/cpu/blas/lapack.hpp"
#include "runtime/cpu/built_in/built_in.hpp"
#include "runtime/cpu/built_in/sparse_products.hpp"
#include "runtime/cpu/sweep_runner.hpp"
#include "runtime/cpu/tile_runner.hpp"
#include "runtime/jit/host_compiler.hpp"
#include "runtime/jit/host_kernels.hpp"
#include "runtime/memory/memory_limit.hpp"
#include "runtime/solvers/solver.hpp"
#include "runtime/solvers/substitution.hpp"
#include "support/never_destroyed.hpp"
#include "support/overloaded.hpp"

namespace dsl::detail {
namespace {

class BuiltInCall final : public BoundStep {
 public:
  explicit BuiltInCall(const StepContext& context)
      : kernel_(context.form<BuiltIn>()), operands_(context.operands) {}
  void run() override {
    std::visit([&](const auto& kernel) { run_built_in(kernel, operands_); }, kernel_);
  }

 private:
  const BuiltIn& kernel_;
  Operands operands_;
};

/// Each step is done when it returns.
class CpuQueue final : public Queue {
 public:
  Index free_memory() const override { return free_host_memory(); }

  std::shared_ptr<void> allocate(Index bytes, Contents contents) const override {
    return allocate_host(bytes, contents);
  }

  void copy_from_host(void* to, const void* from, Index bytes) const override {
    std::copy_n(static_cast<const std::byte*>(from), bytes, static_cast<std::byte*>(to));
  }

  void copy_to_host(std::span<const Copy> copies) const override {
    for (const auto& [to, from, bytes] : copies) copy_from_host(to, from, bytes);
  }

  void copy_on_device(const Copy& copy, const Queue& /*source*/) const override {
    copy_to_host({&copy, 1});
  }

  void wait() const override {}
  bool waits_after_each_step() const override { return false; }

  std::unique_ptr<SparseFactor> sparse_factor(const FactorRequest& request) const override {
    return host_sparse_factor(request);
  }

  std::unique_ptr<BoundStep> bind(const StepContext& context) const override {
    using Bound = std::unique_ptr<BoundStep>;
    return match(
        context.step.kernel,
        [&](const BuiltIn&) -> Bound { return std::make_unique<BuiltInCall>(context); },
        [&](const Sweep&) { return bind_sweep(context); },
        [&](const TileKernel&) { return bind_tile_kernel(context); },
        [&](const BatchKernel&) { return bind_batch_kernel(context); },
        [&](Decomposition) { return bind_lapack_decomposition(context); },
        [&](const BlasCall&) { return bind_blas(context); },
        [&](const Factorization&) { return bind_lapack(context); },
        [&](const SparseBySparse& kernel) {
          if (kernel.semiring) return bind_semiring_by_rows(*kernel.semiring, context);
          return kernel.method == SparseBySparse::Method::by_rows ? bind_product_by_rows(context)
                                                                  : bind_product_by_dots(context);
        },
        [&](ScatteredProduct kernel) { return bind_scattered_product(kernel.terms, context); },
        [&](const SolverCall&) { return bind_solver_call(*this, context); },
        [&](SparseSubstitution) { return bind_host_substitution(context); },
        [](CusparseCall) -> Bound {
          throw Error("internal error: cuSPARSE was planned for the CPU");
        });
  }
};

class CpuBackend final : public Backend {
 public:
  Machine machine() const override { return {}; }
  const Queue& default_queue() const override { return queue_; }
  void check_address(std::string_view /*call*/, const void* /*data*/) const override {}
  void order_with_other_libraries() const override {}
  void wait_for_all_streams() const override {}

  bool has_compiler() const override {
    const std::optional<HostCompiler> compiler = HostCompiler::find();
    return compiler && !compiler->has_hung();
  }

  std::vector<KernelPtr> load(std::span<const std::string> sources) const override {
    return load_host_kernels(sources);
  }

 private:
  CpuQueue queue_;
};

}  // namespace

const Backend& cpu_backend() {
  return never_destroyed([] { return CpuBackend(); });
}

}  // namespace dsl::detail
