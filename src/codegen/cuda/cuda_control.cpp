#include "codegen/cuda/cuda_control.hpp"

#include "codegen/cuda/cuda_emitter.hpp"
#include "codegen/prelude_text.hpp"

namespace dsl::detail {
namespace {

struct ControlEntry {
  std::string_view name, function;
};

std::string control_entries(std::string_view arguments,
                            std::initializer_list<ControlEntry> entries) {
  CodeWriter out;
  out.line("namespace prelude = dsl::detail::prelude;");
  out.line("using prelude::threads_per_block;");
  for (const auto& [name, function] : entries) {
    write_entry(out, name, fmt::format("prelude::{}", arguments),
                fmt::format("prelude::{}(args)", function));
  }
  return out.text();
}

}  // namespace

KernelSource emit_cuda_host_values() {
  using namespace prelude_text;
  return kernel_source({gpu_abi, math, control_abi, gpu_host_values},
                       control_entries("HostValueArguments", {{"set_values", "set_values"},
                                                              {"advance_keys", "advance_keys"}}));
}

KernelSource emit_cuda_loop() {
  using namespace prelude_text;
  return kernel_source({gpu_abi, math, control_abi, gpu_loop},
                       control_entries("LoopArguments", {{"test_loop", "test_loop"}}));
}

KernelSource emit_cuda_convergence() {
  using namespace prelude_text;
  return kernel_source(
      {gpu_abi, convergence, gpu_convergence},
      control_entries("JudgeArguments", {{"judge_float", "judge_solve<float>"},
                                         {"judge_double", "judge_solve<double>"}}));
}

}  // namespace dsl::detail
