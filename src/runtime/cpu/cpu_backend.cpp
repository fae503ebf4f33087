#include "runtime/cpu/cpu_backend.hpp"

#include <algorithm>

#include "graph/op_table.hpp"
#include "runtime/cpu/batch_runner.hpp"
#include "runtime/cpu/blas/blas.hpp"
#include "runtime/cpu/blas/lapack.hpp"
#include "runtime/cpu/built_in/built_in.hpp"
#include "runtime/cpu/built_in/sparse_products.hpp"
#include "runtime/cpu/sweep_runner.hpp"
#include "runtime/jit/host_compiler.hpp"
#include "runtime/jit/host_kernels.hpp"
#include "runtime/memory/memory_limit.hpp"
#include "support/never_destroyed.hpp"

namespace dsl::detail {
namespace {

/// A step that is one call of a precompiled function.
class Call final : public BoundStep {
 public:
  Call(BuiltIn function, const StepContext& context)
      : function_(function), operation_(context.step.operation), operands_(context.operands) {}

  void run() override { function_(operation_, operands_); }

 private:
  BuiltIn function_;
  const Operation& operation_;
  Operands operands_;
};

class CpuBackend final : public Backend {
 public:
  Machine machine() const override { return {}; }

  Index free_memory() const override { return free_host_memory(); }

  std::shared_ptr<void> allocate(Index bytes, Contents contents) const override {
    return allocate_host(bytes, contents);
  }

  void check_address(std::string_view /*call*/, const void* /*data*/) const override {}

  void copy_from_host(void* to, const void* from, Index bytes) const override {
    std::copy_n(static_cast<const std::byte*>(from), bytes, static_cast<std::byte*>(to));
  }

  void copy_to_host(void* to, const void* from, Index bytes) const override {
    copy_from_host(to, from, bytes);
  }

  void wait() const override {}
  bool waits_after_each_step() const override { return false; }

  bool has_compiler() const override {
    const std::optional<HostCompiler> compiler = HostCompiler::find();
    return compiler && !compiler->has_hung();
  }

  std::vector<KernelPtr> load(std::span<const std::string> sources) const override {
    return load_host_kernels(sources);
  }

  std::unique_ptr<BoundStep> bind(const StepContext& context) const override {
    const StepPlan& step = context.step;
    if (step.is_sweep()) return bind_sweep(context);
    if (step.routine == Routine::batch) return bind_batch_kernel(context);
    if (step.routine == Routine::lapack) return bind_lapack(context);
    if (step.operation.op == Op::spgemm) return bind_product_by_rows(context);
    if (multiplies_sparse_by_sparse(step.operation.op)) return bind_product_by_dots(context);
    if (step.routine != Routine::built_in) return bind_blas(context);
    return std::make_unique<Call>(built_in_for(step.operation.op, context.operands.back().dtype),
                                  context);
  }
};

}  // namespace

const Backend& cpu_backend() {
  return never_destroyed([] { return CpuBackend(); });
}

}  // namespace dsl::detail
