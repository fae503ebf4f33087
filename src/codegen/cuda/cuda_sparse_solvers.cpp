#include "codegen/cuda/cuda_sparse_solvers.hpp"

#include "codegen/code_writer.hpp"
#include "codegen/cuda/cuda_emitter.hpp"
#include "codegen/prelude_text.hpp"
#include "graph/function_table.hpp"

namespace dsl::detail {

KernelSource emit_cuda_sparse_solvers(DType dtype) {
  CodeWriter out;
  out.line("using T = {};", name_of(dtype));
  out.line("namespace prelude = dsl::detail::prelude;");
  out.line("using prelude::threads_per_block;");
  const auto entry = [&](std::string_view name, std::string_view function) {
    write_entry(out, name, "prelude::SparseSolverArguments",
                fmt::format("prelude::{}(args)", function));
  };
  for (const std::string_view name :
       {"copy_elements", "gather_values", "pose_trial", "judge_trial"}) {
    entry(name, fmt::format("{}<T>", name));
  }
  entry("sum_logs", "sum_logs<T, 1>");
  entry("sum_logs_of_squares", "sum_logs<T, 2>");
  return kernel_source(
      {prelude_text::gpu_abi, prelude_text::math, prelude_text::combiners, prelude_text::gpu_group,
       prelude_text::gpu_built_in, prelude_text::gpu_sparse_solvers},
      out.text());
}

}  // namespace dsl::detail
