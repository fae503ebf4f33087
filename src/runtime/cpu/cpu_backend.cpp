#include "runtime/cpu/cpu_backend.hpp"

#include "codegen/cpu_emitter.hpp"
#include "runtime/cpu/blas.hpp"
#include "runtime/cpu/built_in.hpp"
#include "runtime/cpu/host_compiler.hpp"
#include "runtime/cpu/host_kernels.hpp"
#include "runtime/cpu/sweep_runner.hpp"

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
  std::shared_ptr<void> allocate(Index bytes, Contents contents) const override {
    return allocate_host(bytes, contents);
  }

  KernelSource emit(const StepPlan& step, const PatternTable& patterns) const override {
    return emit_cpu_kernel(step, patterns);
  }

  bool has_compiler() const override { return HostCompiler::find().has_value(); }

  std::vector<KernelPtr> load(std::span<const std::string> sources) const override {
    return load_host_kernels(sources);
  }

  std::unique_ptr<BoundStep> bind(const StepContext& context) const override {
    const StepPlan& step = context.step;
    if (step.generated()) return bind_sweep(context);
    const DType dtype = context.operands.back().dtype;
    return std::make_unique<Call>(step.routine == Routine::built_in
                                      ? built_in_for(step.operation.op, dtype)
                                      : blas_for(step.routine, dtype),
                                  context);
  }
};

}  // namespace

const Backend& cpu_backend() {
  static const Backend& backend =
      *new CpuBackend;  // never destroyed: static destructors may evaluate
  return backend;
}

}  // namespace dsl::detail
